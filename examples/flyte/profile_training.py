"""A training task with a GPU profile in its report.

scripts/wheel                                             # once: makes dist/
flyte run examples/flyte/profile_training.py whole        # on a cluster
flyte run --local examples/flyte/profile_training.py whole
"""

from pathlib import Path

import flyte
from warpline.flyte import nsys, nsys_profile, nvtx

image = (
    flyte.Image.from_debian_base()
    .with_pip_packages("torch")
    .with_source_folder(Path(__file__).parent / "../../dist", "/wheels", copy_contents_only=True)
    .with_commands(["uv pip install /wheels/warpline-*.whl"])
)
env = flyte.TaskEnvironment(
    name="profile_training",
    image=image,
    resources=flyte.Resources(gpu="L4:1", memory="8Gi"),
)


def make_trainer():
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True).to(device)
    optimizer = torch.optim.AdamW(model.parameters())

    def train(steps):
        for _ in range(steps):
            with nvtx.range("step"):
                with nvtx.range("data"):
                    batch = torch.randn(16, 128, 256).to(device)
                loss = model(batch).square().mean()
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
        return loss.item()

    return train


@nsys_profile(local=True)
@env.task
def whole(steps: int = 20) -> float:
    """Records everything, warm-up included."""
    return make_trainer()(steps)


@nsys_profile(capture="manual", local=True)
@env.task
def steady(steps: int = 20) -> float:
    """Records only the steps after the warm-up."""
    train = make_trainer()
    train(5)
    with nsys.range("steady", reports=["step_sum", "cuda_gpu_kern_sum"]):
        return train(steps)
