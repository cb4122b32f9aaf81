from warpline.flyte.nsys import profile, range

__all__ = ["profile", "range"]
