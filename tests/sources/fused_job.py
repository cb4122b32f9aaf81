"""Runs a compiled model on the device that it is given, and prints its generated file's name."""

import sys
import time

import torch


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(64, 64, bias=False)

    def forward(self, x):
        x = self.linear(x)
        x = x.sin()
        return x.tanh()


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.ModuleList([Block(), Block()])

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x.exp()


torch.set_num_threads(1)
model = torch.compile(Model().to(sys.argv[1]))
x = torch.ones(4096, 64, device=sys.argv[1])
with torch.no_grad():
    model(x)
    end = time.monotonic() + 1
    while time.monotonic() < end:
        with torch.profiler.record_function("step"):
            model(x)
