"""Which rank a process gets, when it inherits one or learns it late."""

import json
import sys
from pathlib import Path

import pytest
from planted import DRIVER, SIM
from support import run, warpline

LATE = """
import os, sys, time
from launching import launch
launch("early")
os.environ["RANK"] = sys.argv[1]
"""


def ranks():
    query = "SELECT DISTINCT name, rank FROM kernels"
    rows = json.loads(warpline("query", "-f", "json", query, "out.wpl").stdout)
    return {row["name"]: row["rank"] for row in rows}


def test_the_workers_of_one_task_are_numbered_by_their_local_rank(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "3")
    script = 'for n in 0 1; do LOCAL_RANK=$n "$0" launch worker$n 1 sync & done; wait'
    warpline("profile", "-o", "out", "sh", "-c", script, SIM)
    assert ranks() == {"worker0": 6, "worker1": 7}


def test_programs_that_a_task_runs_in_turn_keep_its_rank(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "3")
    script = 'for name in prepare train; do "$0" launch $name 1 sync; done'
    warpline("profile", "-o", "out", "sh", "-c", script, SIM)
    assert ranks() == {"prepare": 3, "train": 3}


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setenv("DRIVER", str(DRIVER))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    monkeypatch.setenv("SLURM_PROCID", "0")


@pytest.mark.usefixtures("driver")
def test_workers_that_tell_no_rank_get_none():
    script = """
import multiprocessing
from launching import launch
def work(name, barrier):
    launch(name)
    barrier.wait()
    __import__("ctypes").CDLL(None).exit(0)
context = multiprocessing.get_context("fork")
barrier = context.Barrier(2)
workers = [context.Process(target=work, args=(name, barrier)) for name in "ab"]
for step in "start", "join":
    for worker in workers:
        getattr(worker, step)()
"""
    warpline("profile", "-o", "out", sys.executable, "-Bc", script)
    assert ranks() == {"a": None, "b": None}


@pytest.mark.usefixtures("driver")
def test_a_rank_that_is_set_last_is_seen_without_getenv_on_the_agents_thread():
    source = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
char *getenv(const char *name) {
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    if (!strcmp(thread, "warpline") && strstr(name, "RANK"))
        abort();
    return ((char *(*)(const char *))dlsym(RTLD_NEXT, "getenv"))(name);
}"""
    run("cc", "-shared", "-fPIC", "-x", "c", "-", "-o", "watch.so", input=source)
    warpline("profile", "-o", "out", "-e", "LD_PRELOAD=./watch.so", sys.executable, "-Bc", LATE, 5)
    assert ranks() == {"early": 5}
