"""Trains under torchrun and Gloo: a pipeline of two stages, each with two replicas, and then FSDP.

Each run is a capture of its own, with one planted fault. Sleeps stand for a GPU's work.
"""

import os
import subprocess
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

RANK, STEPS, MICROBATCHES = int(os.environ["RANK"]), 6, 2


class Layer(torch.nn.Linear):
    seconds = 0.0

    def forward(self, batch):
        time.sleep(self.seconds)  # The work.
        return super().forward(batch)


def seconds_of(fault, step):
    is_slow = {"straggler": RANK == 1, "uneven": step % 4 == RANK}
    return 0.2 if is_slow[fault] else 0.04


def pipeline_step():
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("stage", "replica"))
    layer = Layer(8, 8)
    stage = PipelineStage(layer, RANK // 2, 2, torch.device("cpu"), group=mesh.get_group("stage"))
    schedule = ScheduleGPipe(stage, MICROBATCHES, loss_fn=torch.nn.functional.mse_loss)

    def step():
        batch = torch.ones(4, 8)
        schedule.step(batch) if RANK < 2 else schedule.step(target=batch)
        dist.all_reduce(layer.weight.grad, group=mesh.get_group("replica"))

    return layer, step


def sharded_step():
    layer = fully_shard(Layer(8, 8), mesh=init_device_mesh("cpu", (4,)))
    return layer, lambda: layer(torch.ones(4, 8)).sum().backward()


def control(*words):
    dist.barrier()
    if RANK == 0:
        subprocess.run([sys.argv[1], *words], check=True)
    dist.barrier()


dist.init_process_group("gloo")
for kind, make in ("pipeline", pipeline_step), ("sharded", sharded_step):
    layer, run_step = make()
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.01)
    run_step()
    for fault in ["straggler"] + ["uneven"] * (kind == "sharded"):
        control("start", "-o", f"{kind}-{fault}")
        for step in range(STEPS):
            layer.seconds = seconds_of(fault, step)
            run_step()
            optimizer.step()
        control("stop")
dist.destroy_process_group()
