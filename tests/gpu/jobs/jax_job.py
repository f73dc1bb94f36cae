"""jax_job.py STEPS WIDTH: a jitted training step. Under mpirun it has a psum of WIDTH² floats."""

import os
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

STEPS, WIDTH = map(int, sys.argv[1:])
RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", 0))
RANKS = int(os.environ.get("OMPI_COMM_WORLD_SIZE", 1))


def loss_of(weights, inputs):
    return jnp.mean((jnp.tanh(inputs @ weights) - jnp.tanh(inputs)) ** 2)


def step(weights, inputs):
    loss, gradient = jax.value_and_grad(loss_of)(weights, inputs)
    if RANKS > 1:
        gradient = jax.lax.psum(gradient, "data") / RANKS
    return weights - WIDTH / 8 * gradient, loss[None]


def spread(weights, inputs):
    """Each rank holds its own copy of the weights, so that placing them takes no collective."""
    address = f"127.0.0.1:{os.environ['MASTER_PORT']}"
    jax.distributed.initialize(
        address, RANKS, RANK, local_device_ids=[0], coordinator_bind_address=address
    )
    mesh, rows = Mesh(np.array(jax.devices()), ("data",)), PartitionSpec("data")
    sharding = NamedSharding(mesh, rows)
    arrays = (jax.make_array_from_process_local_data(sharding, one) for one in (weights, inputs))
    return jax.shard_map(step, mesh=mesh, in_specs=rows, out_specs=rows), *arrays


def main():
    weights = np.zeros((WIDTH, WIDTH), np.float32)
    inputs = np.random.default_rng(RANK).standard_normal((WIDTH, WIDTH), np.float32)
    if RANKS > 1:
        function, weights, inputs = spread(weights, inputs)
    else:
        function, weights, inputs = step, jax.device_put(weights), jax.device_put(inputs)
    function = jax.jit(function)
    for number in range(1, STEPS + 1):
        weights, loss = jax.block_until_ready(function(weights, inputs))
        if RANK == 0:
            print(f"step {number} loss {np.asarray(loss.addressable_data(0))[0]:.8f}", flush=True)


if __name__ == "__main__":
    main()
