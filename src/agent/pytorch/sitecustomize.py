"""warpline's way into each Python of a job, through PYTHONPATH. Even Python 2 must parse it."""

import os
import sys

OLDEST_PYTHON = (3, 8)


def run_hidden_sitecustomize():
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        missing = getattr(error, "name", None) or str(error).rpartition(" ")[2]
        if missing != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if sys.version_info >= OLDEST_PYTHON:
    __import__("_warpline_pytorch")
run_hidden_sitecustomize()
