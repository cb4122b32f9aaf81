"""Annotates PyTorch for `warpline profile --pytorch`, which puts this folder on PYTHONPATH.

It runs in every Python of the job, so it imports little, and does nothing until torch is imported.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Nvtx:
    """Plays NVTX's part: the agent fills a table with its functions."""

    START, END, PUSH, POP, SLOTS = 5, 7, 9, 11, 16

    def __init__(self) -> None:
        import ctypes as c

        functions = (c.c_void_p * self.SLOTS)()
        slots = (c.c_void_p * (self.SLOTS + 1))(
            *(c.addressof(functions) + i * c.sizeof(c.c_void_p) for i in range(self.SLOTS))
        )

        def get_module(module: int, table: "Any", last_slot: "Any") -> bool:
            table[0], last_slot[0] = c.addressof(slots), self.SLOTS - 1
            return module == 1

        module_type = c.CFUNCTYPE(c.c_int, c.c_int, c.POINTER(c.c_void_p), c.POINTER(c.c_uint))
        callback = module_type(get_module)
        table = (c.c_size_t * 2)(2 * c.sizeof(c.c_size_t), c.cast(callback, c.c_void_p).value)
        get_table = c.CFUNCTYPE(c.c_void_p, c.c_uint32)(lambda _: c.addressof(table))
        if not c.CDLL(os.environ["NVTX_INJECTION64_PATH"]).InitializeInjectionNvtx2(get_table):
            raise LookupError  # The session is over.
        self.push = c.PYFUNCTYPE(c.c_int, c.c_char_p)(functions[self.PUSH])
        self.pop = c.PYFUNCTYPE(c.c_int)(functions[self.POP])
        self.start = c.PYFUNCTYPE(c.c_uint64, c.c_char_p)(functions[self.START])
        self.end = c.PYFUNCTYPE(None, c.c_uint64)(functions[self.END])


class Annotator:
    def __init__(self, torch: "Any") -> None:
        self.torch = torch
        self.nvtx = Nvtx()
        self.marks_operators = False
        self.step = 0
        self.first_optimizer = 0

    def mark_operators(self) -> None:
        """As emit_nvtx() does, but without its synchronising, which would create a context."""
        torch = self.torch
        if not (torch.version.cuda or torch.version.hip):
            say("operators are not recorded: this build of PyTorch has no NVTX")
            return
        inner = torch._C._profiler
        config = inner.ProfilerConfig(
            inner.ProfilerState.NVTX, *[False] * 5, inner._ExperimentalConfig()
        )
        torch.autograd._enable_profiler(config, set())
        self.marks_operators = True
        import threading

        thread = threading.get_ident()

        # A thread can have one profiler, and the job's own comes first.
        def yielding(start: "Callable[..., Any]") -> "Callable[..., Any]":
            def wrapper(*arguments: "Any", **options: "Any") -> "Any":
                if self.marks_operators and threading.get_ident() == thread:
                    self.marks_operators = False
                    torch.autograd._disable_profiler()
                    say("operators are no longer recorded: the job has started its own profiler")
                return start(*arguments, **options)

            return wrapper

        for owner in (torch.autograd, torch.autograd.profiler):
            for name in ("_prepare_profiler", "_enable_profiler", "_enable_profiler_legacy"):
                if hasattr(owner, name):
                    setattr(owner, name, yielding(getattr(owner, name)))

    def mark_modules(self) -> None:
        import warnings

        is_compiling, nvtx = self.torch.compiler.is_compiling, self.nvtx

        def before(module: object, _inputs: object) -> None:
            if not is_compiling():
                nvtx.push(type(module).__name__.encode() + b".forward")

        def after(_module: object, _inputs: object, _output: object) -> None:
            if not is_compiling():
                nvtx.pop()

        hooks = self.torch.nn.modules.module
        hooks.register_module_forward_hook(after, always_call=True)
        hooks.register_module_forward_pre_hook(before)
        warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global")

    def mark_steps(self) -> None:
        """A step lasts from one update by the first optimiser to the next."""
        is_compiling, nvtx = self.torch.compiler.is_compiling, self.nvtx

        def before(optimizer: object, *_: object) -> None:
            if not is_compiling() and not self.marks_operators:  # Or PyTorch marks it itself.
                nvtx.push(f"Optimizer.step#{type(optimizer).__name__}.step".encode())

        def after(optimizer: object, *_: object) -> None:
            if is_compiling():
                return
            if not self.marks_operators:
                nvtx.pop()
            self.first_optimizer = self.first_optimizer or id(optimizer)
            if id(optimizer) == self.first_optimizer:
                if self.step:
                    nvtx.end(self.step)
                self.step = nvtx.start(b"pytorch step")

        hooks = sys.modules["torch.optim.optimizer"]
        hooks.register_optimizer_step_pre_hook(before)
        hooks.register_optimizer_step_post_hook(after)


def say(message: str) -> None:
    print(f"warpline: --pytorch: {message}", file=sys.stderr)


def annotate(torch: "Any") -> None:
    try:
        annotator = Annotator(torch)
    except LookupError:
        return
    for part in (annotator.mark_operators, annotator.mark_modules, annotator.mark_steps):
        try:
            part()
        except Exception as error:  # The job comes first, whatever this release of PyTorch lacks.
            say(f"{part.__name__[len('mark_') :]} are not recorded: {error!r}")


class TorchWatcher:
    """Lets the other finders find torch, and annotates it once it has loaded."""

    is_searching = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "torch" or self.is_searching:
            return None
        import importlib.machinery
        import importlib.util

        self.is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if not spec or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return spec
        execute = spec.loader.exec_module

        def execute_and_annotate(module: "Any") -> None:
            del spec.loader.exec_module
            execute(module)
            try:
                annotate(module)
            except Exception as error:
                say(f"nothing is annotated: {error!r}")

        spec.loader.exec_module = execute_and_annotate
        return spec


def run_hidden_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


sys.meta_path.insert(0, TorchWatcher())
run_hidden_sitecustomize()
