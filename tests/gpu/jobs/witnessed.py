"""witnessed.py FOLDER|- [FLAG...]: examples/ddp.py, with torch.profiler's traces in FOLDER or none.

On a shared GPU a kernel's time includes the other ranks' time slices, which differ from run to
run. So here only the rank that holds a lock computes, and all reduce together.
"""

import fcntl
import os
import sys
import tempfile

import ddp
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


def reduce_between_turns(state, bucket):
    lock, hosts = state
    torch.cuda.synchronize()
    fcntl.flock(lock, fcntl.LOCK_UN)
    dist.barrier(hosts)
    dist.all_reduce(bucket.buffer())
    torch.cuda.synchronize()
    dist.barrier(hosts)
    fcntl.flock(lock, fcntl.LOCK_EX)
    done = torch.futures.Future()
    done.set_result(bucket.buffer().div_(dist.get_world_size()))
    return done


def profiled(steps, path):
    """Step k of the job is the k-th ProfilerStep."""
    profile = torch.profiler.profile(
        schedule=torch.profiler.schedule(wait=0, warmup=0, active=steps + 1), record_shapes=True
    )
    profile.start()
    for step in range(steps):
        yield step
        profile.step()
    torch.cuda.synchronize()
    profile.stop()
    profile.export_chrome_trace(path)


def main(folder, options, place):
    name = f"{tempfile.gettempdir()}/witnessed-{os.environ.get('MASTER_PORT')}"
    with ddp.joined(place) as device, open(name, "w") as lock:
        network = ddp.make_network(options, device)
        model = DistributedDataParallel(network, bucket_cap_mb=options.bucket_mib)
        model.register_comm_hook((lock, dist.new_group(backend="gloo")), reduce_between_turns)
        trainer = ddp.Trainer(options, model)
        batches = ddp.make_batches(options, place.rank, device)
        for _ in range(2):  # DDP regroups its buckets, with collectives of its own
            trainer.step(batches)
            fcntl.flock(lock, fcntl.LOCK_UN)
        fcntl.flock(lock, fcntl.LOCK_EX)
        steps = range(options.steps)
        if folder != "-":
            steps = profiled(options.steps, f"{folder}/rank-{place.rank}.json.gz")
        for _ in steps:
            trainer.step(batches)


if __name__ == "__main__":
    main(sys.argv.pop(1), ddp.parse_options(ddp.find_place()), ddp.find_place())
