"""The network of examples/ddp.py, sharded block by block. It takes the same flags."""

import ddp
from torch.distributed.fsdp import fully_shard


def main(place):
    options = ddp.parse_options(place)
    with ddp.joined(place) as device:
        model = ddp.make_network(options, device)
        for module in *model, model:
            fully_shard(module)
        batches = ddp.make_batches(options, place.rank, device)
        ddp.Trainer(options, model).train(batches, place.rank)


if __name__ == "__main__":
    main(ddp.find_place())
