from jobs import job, spawn

__all__ = ["job", "spawn"]
