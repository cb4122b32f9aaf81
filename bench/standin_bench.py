"""What recording costs a Llama on the simulated GPU. That is the host's side alone: the real
CUPTI's own cost, which both tools pay, is not in it."""

import os

from gpu_bench import torch_results
from harness import BUILD, ROOT, report, scratch

if __name__ == "__main__":
    with scratch() as folder:
        os.chdir(folder)
        python = [BUILD / "tests" / "on-standin", ROOT / ".venv" / "torch" / "bin" / "python"]
        report(torch_results(python, "Stand-in"))
