"""The decorator's options. They are checked at import, since a bad flag would fail the task."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass

DEFAULT_REPORTS = (
    "cuda_gpu_kern_sum",
    "cuda_gpu_mem_time_sum",
    "cuda_gpu_mem_size_sum",
    "cuda_api_sum",
    "nvtx_pushpop_sum",
)
REPORTS = (
    *DEFAULT_REPORTS,
    *("cuda_gpu_kern_gb_sum", "cuda_gpu_sum", "cuda_kern_exec_sum", "osrt_sum"),
    *("nvtx_sum", "nvtx_startend_sum", "nvtx_gpu_proj_sum", "nvtx_kern_sum"),
    *("cuda_gpu_trace", "cuda_api_trace", "nvtx_pushpop_trace"),
    *("gpu_time_breakdown", "step_sum", "op_sum", "nccl_sum", "rank_sum"),
    *("cublas_api_sum", "cudnn_api_sum", "nccl_api_sum"),
    *("cpu_sample_sum", "gpu_metrics_sum", "cuda_memory_sum"),
)
DOMAINS = (
    *("cuda", "nvtx", "cudnn", "cublas", "osrt"),
    *("cuda-sw", "cublas-verbose", "cusolver", "cusparse"),
    *("nccl", "mpi", "ucx", "openmp", "python-gil"),
)
SAMPLE_SCOPES = ("none", "process-tree", "system-wide", "cpu")
DEFAULT_DOMAINS = ("cuda", "nvtx")


def checked(what: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    nearest = difflib.get_close_matches(str(value).lower(), choices, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    raise ValueError(f"unknown {what} {value!r}; {hint}choose from: {', '.join(choices)}")


def _listed(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values.split(",") if isinstance(values, str) else values))


def checked_reports(reports: Iterable[str]) -> tuple[str, ...]:
    names = _listed(reports)
    for name in names:
        report, *namings = str(name).split(":")
        checked("report", report, REPORTS)
        for naming in namings:
            checked(f"option of {report}", naming, ("base", "mangled"))
    return names


def checked_domains(trace: Iterable[str]) -> tuple[str, ...]:
    domains = tuple(checked("trace domain", domain, DOMAINS) for domain in _listed(trace))
    if not domains:
        raise ValueError("trace is empty; name a domain such as 'cuda', or pass enabled=False")
    return domains


def checked_ranks(ranks: int | Iterable[int] | str) -> tuple[int, ...] | None:
    if ranks == "all":
        return None
    chosen = tuple(ranks) if isinstance(ranks, Iterable) else (ranks,)
    numbers = [rank for rank in chosen if isinstance(rank, int) and rank >= 0]
    if not numbers or len(numbers) < len(chosen):
        raise ValueError(f"ranks={ranks!r}; give a rank, a list of ranks such as [0, 8], or 'all'")
    return tuple(sorted(set(numbers)))


@dataclass(frozen=True)
class Options:
    trace: tuple[str, ...]
    sample: str | None
    capture: str
    reports: tuple[str, ...]
    attach_report: bool
    engine: str
    local: bool
    ranks: tuple[int, ...] | None  # None is all of them.

    def includes(self, rank: int) -> bool:
        return self.ranks is None or rank in self.ranks

    def session_flags(self) -> tuple[str, ...]:
        """Those that differ from warpline's defaults."""
        trace = () if self.trace == DEFAULT_DOMAINS else (f"--trace={','.join(self.trace)}",)
        return (*trace, f"--sample={self.sample}") if self.sample else trace
