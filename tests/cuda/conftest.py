import pytest
from fake_cuda import Job


@pytest.fixture
def spawn():
    """Starts jobs, and ends those that a test leaves running."""
    jobs = []

    def spawn_job(*words):
        jobs.append(Job(*words))
        return jobs[-1]

    yield spawn_job
    for job in jobs:
        job.close()


@pytest.fixture
def job(spawn):
    """A job launched in the session `job`, with CUDA started and nothing recording."""
    job = spawn("launch", "--session-new", "job")
    job.pid = job.do("init")["pid"]
    return job
