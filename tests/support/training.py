"""A simulated training loop, whose ranks run in lockstep. Times are milliseconds."""

from contextlib import contextmanager

from support.simulated import MB, ranks

ADAM = "void at::native::multi_tensor_apply_kernel<TensorListMetadata<4>, PointwiseOpFunctor>"


class Loop:
    def __init__(self, size=2):
        self.ranks, self.now = ranks(size), 0

    def idle(self, ms):
        self.now += ms

    def kernel(self, name, ms=1):
        for rank in self.ranks:
            rank.launching(self.now).kernel(name, self.now, self.now + ms)
        self.now += ms

    def collective(self, size, ms=1, op="allreduce"):
        for rank in self.ranks:
            rank.launching(self.now).collective(op, size, self.now, self.now + ms)
        self.now += ms

    @contextmanager
    def range(self, text):
        start = self.now
        yield
        for rank in self.ranks:
            rank.range(text, start, self.now)

    def forward(self):
        """It takes 5."""
        for _ in range(4):
            self.kernel("gemm_nn", 0.75)
            self.kernel("gelu", 0.25)
        self.kernel("loss")

    def backward(self, buckets=()):
        """It takes 4, and 1 more for each bucket."""
        for layer in range(4):
            self.kernel("gelu_backward", 0.25)
            self.kernel("gemm_nt", 0.75)
            for size in buckets[layer : layer + 1]:
                self.collective(size)

    def step(self, buckets=(MB, 2 * MB), update=ADAM, passes=1, every_pass=False):
        """With the defaults it takes 12."""
        for left in reversed(range(passes)):
            self.forward()
            self.backward(buckets if every_pass or not left else ())
        if update:
            self.kernel(update)
