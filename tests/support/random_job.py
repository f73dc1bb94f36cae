"""Simulated training jobs whose habits are drawn by lot. Times are milliseconds."""

from random import Random

from support.simulated import MB, ranks
from support.training import ADAM


class RandomJob:
    def __init__(self, seed):
        self.random = chance = Random(seed)
        self.ranks = ranks(chance.choice([1, 2, 2, 3, 4, 4, 6, 8]))
        self.now = [1.0] * len(self.ranks)
        self.stall, self.slower, self.extra, self.lag = (self.habit() for _ in range(4))
        self.noise, self.buckets = chance.choice([0, 0.02, 0.5]), chance.randrange(4)
        self.overlaps, self.marks, self.copies = (chance.random() < 0.5 for _ in range(3))
        self.layouts = self.lay_out()
        for step in range(chance.choice([1, 2, 3, 6, 12, 20])):
            self.step(step)
        self.place()
        self.whole = chance.random() < 0.6
        if not self.whole:
            chance.choice([self.lose_records, self.lose_rank, self.end_early, self.window])()

    def habit(self):
        """A time that some ranks take: never, always, now and then, or in turns."""
        size = len(self.ranks)
        some = self.random.sample(range(size), self.random.randint(1, max(1, size // 2)))
        ms = self.random.choice([0.3, 3, 20])
        return self.random.choice(
            [
                *[lambda rank, step: 0] * 4,
                *[lambda rank, step: ms * (rank in some)] * 2,
                lambda rank, step: ms * (rank in some and step % 3 == 1),
                lambda rank, step: ms * (rank == step % size),
            ]
        )

    def lay_out(self):
        every = list(range(len(self.ranks)))
        pairs = [every[at : at + 2] for at in range(0, len(every), 2)]
        across = [group for group in (every[::2], every[1::2]) if group]
        return self.random.choice([[[every]], [[every]], [pairs, across], [pairs, [every]]])

    def compute(self, rank, name, ms):
        start = self.now[rank.rank]
        self.now[rank.rank] += ms * (1 + self.noise * self.random.random())
        rank.launching(start).kernel(name, start, self.now[rank.rank])

    def meet(self, members, size, step):
        """Returns when each leaves."""
        end = max(self.now[member] for member in members) + size / MB / 4 + 0.01
        ends = {member: end + self.lag(member, step) for member in members}
        for member in members:
            start = self.now[member]
            self.ranks[member].launching(start).collective(
                "allreduce", size, start, ends[member], members
            )
        return ends

    def step(self, step):
        starts = list(self.now)
        for rank in self.ranks:
            self.now[rank.rank] += self.stall(rank.rank, step)
            if self.copies:
                rank.copy(1, MB, self.now[rank.rank], self.now[rank.rank] + 0.5)
                self.now[rank.rank] += 0.25
            self.compute(rank, "gemm", 5 + self.slower(rank.rank, step))
            if more := self.extra(rank.rank, step):
                self.compute(rank, "evaluate", more)
        for bucket in range(self.buckets):
            for members in self.layouts[bucket % len(self.layouts)]:
                for member, end in self.meet(members, MB << bucket, step).items():
                    if self.overlaps:
                        self.compute(self.ranks[member], "gemm_backward", 1)
                    self.now[member] = max(self.now[member], end)
        for rank in self.ranks:
            self.compute(rank, ADAM, 1)
            if self.marks:
                rank.range(f"step {step}", starts[rank.rank], self.now[rank.rank])

    def place(self):
        hosts, sharing = self.random.choice([1, 1, 2, 4]), self.random.random() < 0.15
        for rank in self.ranks:
            rank.host = f"host-{rank.rank * hosts // len(self.ranks)}"
            rank.gpu = bytes([1 + (0 if sharing else rank.rank)] * 16)

    def lose_records(self):
        rank = self.random.choice(self.ranks)
        records = self.random.choice([rank.work, rank.calls])
        rank.dropped = len(records) // self.random.choice([1, 2, 10])
        for _ in range(rank.dropped):
            records.pop(self.random.randrange(len(records)))

    def lose_rank(self):
        if len(self.ranks) > 1:
            self.ranks.remove(self.random.choice(self.ranks))

    def end_early(self):
        rank = self.random.choice(self.ranks)
        del rank.work[self.random.randrange(len(rank.work)) :]

    def window(self):
        edges = sorted(self.random.uniform(1, max(self.now)) for _ in range(4))
        for rank in self.ranks:
            late = self.random.random()
            rank.trace_only(*[(start + late, end + late) for start, end in (edges[:2], edges[2:])])
