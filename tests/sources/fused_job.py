"""fused_job.py DEVICE [record]: runs a compiled model, or prints Inductor's own record of it."""

import gc
import json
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
torch.set_grad_enabled(False)
model(x)
if sys.argv[2:]:
    hits = torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"]
    torch._dynamo.reset()
    with torch._inductor.config.patch({"trace.provenance_tracking_level": 1}):
        model(x)
    graphs = [it for it in gc.get_objects() if type(it).__name__ == "CompiledFxGraph"]
    (record,) = {graph.inductor_provenance_stack_traces_str for graph in graphs} - {None}
    print(json.dumps({"cache_hits": hits, "kernels": json.loads(record)}))
    sys.exit()
end = time.monotonic() + 1
while time.monotonic() < end:
    with torch.profiler.record_function("step"):
        model(x)
