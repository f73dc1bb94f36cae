"""GPT-2 with 124 million parameters, trained on random tokens under bfloat16 autocast."""

import time

import torch
from torch import nn
from torch.nn import functional

LAYERS, WIDTH, HEADS, POSITIONS, VOCABULARY = 12, 768, 12, 1024, 50304
DEVICE = "cuda"


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.project = nn.Linear(WIDTH, WIDTH)
        self.expand = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU("tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, values):
        parts = self.attend(values).split(WIDTH, dim=2)
        heads = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
        values = values + self.project(mixed.transpose(1, 2).flatten(2))
        return values + self.expand(values)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Parameter(0.02 * torch.randn(VOCABULARY, WIDTH))
        self.positions = nn.Parameter(0.02 * torch.randn(POSITIONS, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))

    def forward(self, tokens):
        values = functional.embedding(tokens, self.words) + self.positions[: tokens.shape[1]]
        return functional.linear(self.blocks(values), self.words)


class Training:
    def __init__(self):
        torch.manual_seed(0)
        # cuDNN's attention would be compiled at first use, in each of many processes.
        torch.backends.cuda.enable_cudnn_sdp(False)
        with torch.device(DEVICE):
            self.model = Model()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4, fused=True)
        self.peak_bytes = self.host_ns = 0

    def run(self, steps, batch, length):
        """Gives the nanoseconds, on the GPU, of each step but the first, which finds it idle."""
        ends = [torch.cuda.Event(enable_timing=True) for _ in range(steps)]
        began = time.perf_counter_ns()
        for end in ends:
            tokens = torch.randint(VOCABULARY, (batch, length + 1), device=DEVICE)
            with torch.autocast(DEVICE, torch.bfloat16):
                logits = self.model(tokens[:, :-1]).flatten(0, 1)
                loss = functional.cross_entropy(logits, tokens[:, 1:].flatten())
            del logits
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            end.record()
            if end is ends[0]:  # later ones may wait for room in the GPU's queue
                self.host_ns = time.perf_counter_ns() - began
        if not loss.isfinite():  # which also waits for the GPU
            raise ArithmeticError(f"the loss is {loss}")
        return 1e6 * ends[0].elapsed_time(ends[-1]) / max(steps - 1, 1)

    # The activations of a large batch fit the GPU only for one process at a time.

    def reserve(self):
        """Fills both pools of PyTorch's cache, so that the steps need not call cudaMalloc."""
        sizes = [int(1.2 * self.peak_bytes)] + [2**20] * 16
        blocks = [torch.empty(size, dtype=torch.uint8, device=DEVICE) for size in sizes]
        blocks.clear()
        torch.cuda.reset_peak_memory_stats()

    def release(self):
        used = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        self.peak_bytes = max(self.peak_bytes, used)
        torch.cuda.empty_cache()
