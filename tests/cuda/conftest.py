import pytest
from fake_cuda import Job


@pytest.fixture
def job_class():
    return Job


@pytest.fixture
def job(spawn):
    """A job launched in the session `job`, with CUDA started and nothing recording."""
    job = spawn("launch", "--session-new", "job")
    job.pid = job.do("init")["pid"]
    return job
