"""Annotations. They need neither PyTorch nor a profiler."""

from .._ranges import mark, range

__all__ = ["mark", "range"]
