from warpline.flyte.nvtx import mark, range

__all__ = ["mark", "range"]
