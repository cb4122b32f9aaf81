"""Checks warpline on this machine's GPU, in under five minutes."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import bundle, cuda_checks, origin_checks, source_checks, tapes, torch_checks
from .machine import Failure, Machine, Skip

TOTAL_SECONDS = 285
TOLERANCE_PERCENT = 10
EXIT_CANNOT_RUN = 2

CHECKS: dict[str, Callable[[Machine], str]] = {
    "clock": source_checks.clock,
    "counts": cuda_checks.counts,
    "graphs": cuda_checks.graphs,
    "ranges": cuda_checks.ranges,
    "in-flight": cuda_checks.in_flight,
    "kill": cuda_checks.kill,
    "overhead": cuda_checks.overhead,
    "captures": cuda_checks.captures,
    "idle-gaps": cuda_checks.idle_gaps,
    "late-exit": cuda_checks.late_exit,
    "buffers": cuda_checks.buffers,
    "waits": cuda_checks.waits,
    "metrics": source_checks.metrics,
    "memory": source_checks.memory,
    "torch": torch_checks.torch,
    "torch-first": torch_checks.torch_first,
    "torch-second": torch_checks.torch_second,
    "libraries": source_checks.libraries,
    "operators": origin_checks.operators,
    "origins-eager": origin_checks.eager,
    "origins-graph": origin_checks.graph,
    "origins-compiled": origin_checks.compiled,
    "open-capture": origin_checks.open_capture,
    "whatif-loader": torch_checks.whatif_loader,
    "whatif-graph": torch_checks.whatif_graph,
}
GROUPS = {
    "two-profilers": ["torch-first", "torch-second"],
    "origins": ["origins-eager", "origins-graph", "origins-compiled"],
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"any of: {', '.join(CHECKS)}")
    parser.add_argument(
        "--build",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "build",
        metavar="FOLDER",
        help="what scripts/build made (default: build)",
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the traces under here")
    parser.add_argument(
        "--tapes",
        type=Path,
        metavar="FOLDER",
        help="record tapes there, and run only the checks named",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=TOTAL_SECONDS,
        metavar="SECONDS",
        help=f"for all the checks together (default: {TOTAL_SECONDS})",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=TOLERANCE_PERCENT,
        metavar="PERCENT",
        help=f"by which times that are compared may differ (default: {TOLERANCE_PERCENT})",
    )
    parser.add_argument(
        "--bundle",
        type=Path,
        metavar="FILE",
        help="run nothing, but pack the checks and a portable build into one file",
    )
    arguments = parser.parse_args()
    arguments.checks = [name for word in arguments.checks for name in GROUPS.get(word, [word])]
    for name in arguments.checks:
        if name not in CHECKS:
            parser.error(f"no check is named {name}; choose from {', '.join(CHECKS)}")
    return arguments


def find_gpu(machine: Machine) -> str:
    for program in (machine.warpline, machine.workload):
        if not os.access(program, os.X_OK):
            raise Failure(f"{program} is missing: run scripts/build, here or on another machine")
    with machine.start(machine.workload, "device") as process:
        status, name = process.wait()
        if status != 0:
            raise Failure(f"no usable GPU: {process.messages()}")
    return name.strip()


def offer_cupti(machine: Machine) -> None:
    """The example is no Python program, so it is told where this Python's packages keep CUPTI."""
    if "WARPLINE_CUPTI" in machine.environment:
        return
    for folder in sys.path:
        found = sorted(Path(folder).glob("nvidia/*/lib/libcupti.so.1[23]"), key=lambda p: p.name)
        if found:
            machine.environment["WARPLINE_CUPTI"] = str(found[-1].resolve())
            print(f"CUPTI: {found[-1]}")
            return


def run_check(machine: Machine, name: str, check: Callable[[Machine], str]) -> str:
    started = time.monotonic()
    try:
        outcome, detail = "PASS", check(machine)
    except Skip as skip:
        outcome, detail = "SKIP", str(skip)
    except Failure as failure:
        outcome, detail = "FAIL", str(failure)
    except Exception as error:  # A mistake in one check must not cost the others their run.
        outcome, detail = "FAIL", f"unexpected {type(error).__name__}: {error}"
    head = f"{outcome}  {name:<13} {time.monotonic() - started:5.1f} s  "
    print(head + detail.replace("\n", "\n" + " " * len(head)), flush=True)
    return outcome


def chosen_checks(arguments: argparse.Namespace) -> dict[str, Callable[[Machine], str]]:
    chosen = {name: CHECKS[name] for name in arguments.checks}
    if not arguments.tapes:
        return chosen or CHECKS
    for name in [*tapes.EXAMPLE_MODES, *tapes.TORCH_MODES]:
        chosen[f"{name}.tape"] = functools.partial(
            tapes.record, name=name, folder=arguments.tapes.resolve()
        )
    return chosen


def main() -> int:
    arguments = parse_arguments()
    with contextlib.ExitStack() as cleanup:
        try:
            if arguments.bundle:
                bundle.write(arguments.bundle)
                return 0
            if arguments.keep:
                arguments.keep.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix="gpu-check-", dir=arguments.keep)).resolve()
            if not arguments.keep:
                cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            machine = Machine(
                arguments.build.resolve(), folder, arguments.timeout, arguments.tolerance / 100
            )
            cleanup.enter_context(machine.cleanup)
            print(f"GPU: {find_gpu(machine)}")
        except (Failure, OSError) as problem:
            print(f"gpu-check: {problem}", file=sys.stderr)
            return EXIT_CANNOT_RUN
        offer_cupti(machine)
        outcomes = [run_check(machine, *item) for item in chosen_checks(arguments).items()]
    if arguments.keep:
        print(f"The traces are in {folder}")
    passed, failed, skipped = (outcomes.count(outcome) for outcome in ("PASS", "FAIL", "SKIP"))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0
