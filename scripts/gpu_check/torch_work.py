"""What torch_job.py runs. Each kind builds its step, runs it once, and gives it with a count.

torch.profiler names a Python function by its first line, and warpline by the line that ran. So
that the two can be compared, a function whose kernels are compared launches on its second line.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Callable

import torch
from torch import nn

STEPS = 20
LOADER_SECONDS = 0.02

Work = tuple[Callable[[], object], int]


def warmed(step: Callable[[], object], count: int = STEPS) -> Work:
    for _ in range(3):
        step()
    return step, count


def loss_of(model: nn.Module, batch: torch.Tensor) -> torch.Tensor:
    return model(batch).square().mean()


def backward(loss: torch.Tensor) -> None:
    loss.backward()


def update(optimizer: torch.optim.Optimizer) -> None:
    optimizer.step()


def train(model: nn.Module, batch: torch.Tensor, count: int = STEPS) -> Work:
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step() -> None:
        optimizer.zero_grad()
        backward(loss_of(model, batch))
        update(optimizer)

    return warmed(step, count)


def training() -> Work:
    layers = [nn.TransformerEncoderLayer(512, 8, batch_first=True) for _ in range(4)]
    return train(nn.Sequential(*layers).cuda(), torch.ones(8, 128, 512, device="cuda"))


def convolution() -> Work:
    model = nn.Sequential(nn.Conv2d(8, 8, 3), nn.Flatten(), nn.Linear(8 * 30 * 30, 16))
    return train(model.cuda(), torch.ones(16, 8, 32, 32, device="cuda"))


def llama(count: int = STEPS) -> Work:
    """It needs Transformers."""
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 256, "intermediate_size": 704, "vocab_size": 1000}
    config = LlamaConfig(num_hidden_layers=4, num_attention_heads=4, **sizes)
    model = LlamaForCausalLM(config).to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.ones(2, 64, dtype=torch.long, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimizer.step()

    return warmed(step, count)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(64, width), nn.Linear(width, 64)
        self.norm = nn.LayerNorm(64)

    def widen(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.gelu(self.up(self.norm(x)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.clone() + self.down(self.widen(x))


def blocks() -> tuple[nn.Module, torch.Tensor]:
    return nn.Sequential(Block(128), Block(256)).cuda(), torch.ones(8, 64, device="cuda")


def eager_blocks() -> Work:
    return train(*blocks(), count=2)


def compiled_blocks() -> Work:
    model, batch = blocks()
    return train(torch.compile(model), batch, count=2)


def infer(model: nn.Module, batch: torch.Tensor) -> torch.Tensor:
    return model(batch)


def inference(model: nn.Module, batch: torch.Tensor, count: int) -> Work:
    return warmed(functools.partial(infer, model.requires_grad_(False), batch), count)


def as_graph(work: Work) -> Work:
    step, count = work
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return lambda owner=step: graph.replay(), count  # The graph does not keep its weights alive.


def many_layers() -> Work:
    model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(500))).cuda()
    return inference(model, torch.ones(8, 64, device="cuda"), STEPS)


def loader(seconds: float) -> Work:
    matrix = torch.ones(4096, 4096, device="cuda")

    def step() -> None:
        with torch.cuda.nvtx.range("data"):
            if seconds:
                time.sleep(seconds)
        torch.linalg.matrix_power(matrix, 4)

    return warmed(step)


def collectives() -> Work:
    import torch.distributed as dist

    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    tensor = torch.ones(1000, device="cuda")
    return lambda: (dist.all_reduce(tensor), dist.broadcast(tensor, 0)), 3


def before_the_wait(tensor: torch.Tensor) -> None:
    tensor.mul_(2)


def after_the_wait(tensor: torch.Tensor) -> None:
    tensor.sin_()


def launch_beside(tensor: torch.Tensor) -> int:
    return len([tensor.add_(1) for _ in range(5)])


KINDS: dict[str, Callable[[], Work]] = {
    "training": training,
    "convolution": convolution,
    "llama": llama,
    "short-llama": lambda: llama(1),
    "eager-blocks": eager_blocks,
    "compiled-blocks": compiled_blocks,
    "inferring-blocks": lambda: inference(*blocks(), 2),
    "graph-of-blocks": lambda: as_graph(inference(*blocks(), 2)),
    "many-layers": many_layers,
    "graph-of-layers": lambda: as_graph(many_layers()),
    "slow-loader": lambda: loader(LOADER_SECONDS),
    "quick-loader": lambda: loader(0),
    "collectives": collectives,
}
