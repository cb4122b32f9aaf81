"""One report for a job of any size: a task for each rank reduces its trace to a small summary,
and the last task merges them.

    python examples/flyte/merge_ranks.py TRACE...             # here
    flyte run examples/flyte/merge_ranks.py job_report --traces '["s3://...", ...]'
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import flyte
import flyte.report
import warpline
from flyte.io import File

image = (
    flyte.Image.from_debian_base()
    .with_source_folder(Path(__file__).parent / "../../dist", "/wheels", copy_contents_only=True)
    .with_commands(["uv pip install /wheels/warpline-*.whl"])
)
env = flyte.TaskEnvironment(
    name="merge_ranks",
    image=image,
)


def summarise(*paths: str) -> Path:
    return warpline.load(*paths).export(Path(tempfile.mkdtemp()) / "job.summary.wpl")


@env.task
def summarise_rank(trace: str) -> File:
    return File.from_local_sync(summarise(File.from_existing_remote(trace).download_sync()))


@env.task(report=True)
async def job_report(traces: list[str]) -> File:
    summaries = await asyncio.gather(*(summarise_rank.aio(trace) for trace in traces))
    paths = await asyncio.gather(*(summary.download() for summary in summaries))
    merged = await asyncio.to_thread(summarise, *paths)
    await flyte.report.log.aio(await asyncio.to_thread(warpline.load(merged).to_html))
    return await File.from_local(merged)


if __name__ == "__main__":
    flyte.init()
    run = flyte.with_runcontext(mode="local").run(job_report, traces=sys.argv[1:])
    print(run.outputs()[0].path)
