"""torch_job.py MODE [FLAG...]: what else PyTorch jobs do. It takes the flags of examples/ddp.py."""

import sys

import ddp
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset


def train(options, place, device, batches):
    network = ddp.make_network(options, device)
    model = DistributedDataParallel(network, bucket_cap_mb=options.bucket_mib)
    ddp.Trainer(options, model).train(batches, place.rank)


def single(options, place):
    device = ddp.choose_device(place)
    trainer = ddp.Trainer(options, ddp.make_network(options, device))
    trainer.train(ddp.make_batches(options, place.rank, device), place.rank)


def loader(options, place):
    """Workers are forked after CUDA and NCCL have started, and again for the second epoch."""

    def batches(device):
        source = ddp.make_batches(options, place.rank, torch.device("cpu"))
        epoch = [next(source) for _ in range(options.steps // 2)]
        data = TensorDataset(*map(torch.cat, zip(*epoch, strict=True)))
        settings = {"num_workers": 4, "multiprocessing_context": "fork", "pin_memory": True}
        while True:
            for batch in DataLoader(data, options.batch, **settings):
                yield [part.to(device, non_blocking=True) for part in batch]

    with ddp.joined(place) as device:
        train(options, place, device, batches(device))


def profiler(options, place):
    """torch.profiler runs through the middle third of the steps."""

    def batches(device):
        profile = torch.profiler.profile()
        for step, batch in enumerate(ddp.make_batches(options, place.rank, device)):
            if step == options.steps // 3:
                profile.start()
            if step == 2 * options.steps // 3:
                profile.stop()
                print(f"torch.profiler has {len(profile.events())} events", flush=True)
            yield batch

    with ddp.joined(place) as device:
        train(options, place, device, batches(device))


def graph(options, place):
    """One eager allreduce of width² floats, and then a captured one in each step."""
    with ddp.joined(place) as device:
        values = torch.zeros(options.width**2, device=device)

        def step():
            values.add_(1)
            dist.all_reduce(values)
            values.div_(place.ranks)

        step()
        torch.cuda.synchronize()
        captured = torch.cuda.CUDAGraph()
        with torch.cuda.graph(captured, capture_error_mode="thread_local"):
            step()
        for _ in range(options.steps):
            captured.replay()
        assert values.cpu().eq(options.steps + 1).all()
        captured.reset()  # NCCL would wait for it for ever


def mpi(options, place):
    """Gradients are averaged on the host, in one MPI allreduce a step."""
    from mpi4py import MPI

    device = ddp.choose_device(place)
    model = ddp.make_network(options, device)

    def average(*_):
        gradients = [one.grad for one in model.parameters()]
        flat = torch.cat([one.flatten() for one in gradients]).cpu()
        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, flat.numpy())
        parts = (flat.to(device) / place.ranks).split([one.numel() for one in gradients])
        for gradient, part in zip(gradients, parts, strict=True):
            gradient.copy_(part.view_as(gradient))

    trainer = ddp.Trainer(options, model)
    trainer.optimizer.register_step_pre_hook(average)
    trainer.train(ddp.make_batches(options, place.rank, device), place.rank)


if __name__ == "__main__":
    mode = {one.__name__: one for one in (single, loader, profiler, graph, mpi)}[sys.argv.pop(1)]
    mode(ddp.parse_options(ddp.find_place()), ddp.find_place())
