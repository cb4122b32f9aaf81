"""A session's folder is a trace, and the job could have written anything into it."""

import os
import random
import shutil
from pathlib import Path

import pytest
from jobs import ranges
from support import info, warpline


@pytest.fixture
def folder(job):
    warpline("start")
    job.do("features", "count=2000", "ranges=a")
    return Path(shutil.copytree(Path(os.environ["WARPLINE_DIR"], "job"), "copy"))


def test_a_cut_chunk_gives_the_rest_and_a_warning(folder):
    assert ranges(folder)[":a"] == 2000
    os.truncate(min(folder.glob("1-*.chunk")), 4000)
    assert 1000 < ranges(folder)[":a"] < 2000
    assert "damaged" in warpline("stats", folder).stderr


def test_records_outlive_their_process_page(folder):
    next(folder.glob("*.process")).unlink()
    assert ranges(folder)[":a"] == 2000
    assert len(info(folder)["processes"]) == 1


def test_a_cut_control_file_is_named(folder):
    os.truncate(folder / "control", 100)
    assert "control file is cut off" in warpline("info", folder, status=1).stderr


def test_random_damage_never_crashes_the_reader(folder):
    generator = random.Random(1)
    files = {path: path.read_bytes() for path in sorted(folder.iterdir())}
    for _ in range(60):
        path = generator.choice(list(files))
        damaged = bytearray(files[path])
        for _ in range(generator.choice([1, 20, 400])):
            reach = generator.choice([64, 1024, len(damaged)])
            damaged[generator.randrange(reach)] = generator.randrange(256)
        path.write_bytes(damaged)
        assert warpline("stats", folder, status=None).returncode in (0, 1)
        path.write_bytes(files[path])
