"""Each kind of waiting between ranks is told from the others, and no innocent rank is named."""

import json
import os
import random
from dataclasses import replace
from pathlib import Path

import pytest
from made import MS, columns
from parallel_jobs import Job, Run, random_job
from support import DEADLINE, TORCH_PYTHON, WARPLINE, run, shared_data

RULE_OF = {"slow_gpu": "straggler", "slow_host": "straggler", "uneven": "load_imbalance"}
RULE_OF["heavy_stage"] = "heavy_stage"


def findings(path, *options):
    """From the plain build, since the sanitizers would double the time that these jobs take."""
    return json.loads(run(WARPLINE, "analyze", "--json", *options, path).stdout)


def uneven_findings(path, *options):
    return [it for it in findings(path, *options) if it["rule"] in RULE_OF.values()]


def simulated(job, seed=0):
    return Run(job, random.Random(seed)).trace.save()


def predicted(finding):
    return finding["step_ns"] - finding["gain_ns"]


@pytest.mark.parametrize("batch", range(5))
def test_the_planted_cause_is_found_and_no_innocent_rank_is_named(batch):
    wrong = []
    for seed in range(batch * 100, batch * 100 + 100):
        job = random_job(random.Random(seed), 512 if seed % 25 == 0 else 64)
        found = uneven_findings(simulated(job, seed))
        assert {rank for it in found for rank in it["ranks"]} <= set(job.guilty()), (seed, job)
        if columns(found, "rule", "ranks") != (
            [(RULE_OF[job.cause], job.guilty())] if job.cause else []
        ):
            wrong.append((seed, job, columns(found, "rule", "ranks")))
    assert len(wrong) <= 2, wrong


@pytest.mark.parametrize("cause", RULE_OF)
def test_a_gain_is_that_of_the_mended_job(cause):
    job = Job(data=8, stages=4, tensor=2, microbatches=4, cause=cause, culprit=37)
    (found,) = uneven_findings(simulated(job))
    mended = Run(job.mended(), random.Random(1)).mean_step
    # The median of eight random lengths is still somewhat uneven.
    assert predicted(found) == pytest.approx(mended, rel=0.15 if cause == "uneven" else 0.05)
    words = {"slow_gpu": "take 1.60 times as long", "slow_host": "waits for its host"}
    assert words.get(cause, "") in found["evidence"]


def test_a_bubble_shrinks_as_more_microbatches_shrink_it():
    job = Job(data=2, stages=4, microbatches=3)
    (found,) = [it for it in findings(simulated(job)) if it["rule"] == "pipeline_bubble"]
    # Each of the second job's microbatches stands for one of a quarter of the size.
    finer = Run(replace(job, microbatches=12), random.Random(0)).mean_step / 4
    assert predicted(found) == pytest.approx(finer, rel=0.05)
    assert "about 3 microbatches" in found["evidence"]


def test_no_rank_is_blamed_where_the_pipelines_are_not_whole():
    job = Job(data=4, stages=4, microbatches=4, names_pairs=True, cause="slow_gpu", culprit=15)
    found = uneven_findings(simulated(job), "--rank", "0-14")
    assert [it["ranks"] for it in found if it["ranks"]] == []


@pytest.mark.parametrize(
    ("name", "rule", "ranks", "mended_ms"),
    [
        ("known/ranks/slow-worker", "straggler", [0], 23400),
        ("known/ranks/heavy-stage", "heavy_stage", [6, 7], 1770),
        ("known/ranks/uneven-sequences", "load_imbalance", [], 5900),
        ("advice/wrong-stage", "heavy_stage", [3], 212),
        ("advice/stage-unnamed", "heavy_stage", [3], 212),
        ("advice/one-of-many", "load_imbalance", [], None),
        ("advice/rotating", "load_imbalance", [], 11),
        ("advice/bubble", "pipeline_bubble", [], 144),
    ],
)
def test_the_known_cause_leads(name, rule, ranks, mended_ms):
    first, *rest = findings(shared_data(name))
    assert (first["rule"], first["ranks"]) == (rule, ranks)
    assert "straggler" not in [it["rule"] for it in rest]
    if mended_ms:
        assert predicted(first) == pytest.approx(mended_ms * MS, rel=0.1)


def test_a_wait_because_captures_began_apart_is_a_one_off():
    (found,) = uneven_findings(shared_data("advice/late-start"))
    assert (found["scope"], found["ranks"]) == ("set_up", [2])
    assert "capture began later" in found["advice"]
    found = uneven_findings(shared_data("known/ranks/dlrm"))
    assert ("straggler", "loop") not in columns(found, "rule", "scope")


def test_a_collective_is_placed_in_the_users_own_range():
    assert "all_to_all_4D" in findings(shared_data("advice/same-stream"))[0]["where"]


def test_live_under_gloo():
    script = Path(__file__).with_name("parallel_training.py")
    launch = "launch", "--session-new=job", "--pytorch", "--python-sampling=true", TORCH_PYTHON
    torchrun = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    words = WARPLINE, *launch, *torchrun, "--nproc-per-node=4", script, WARPLINE
    run(*words, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, timeout=5 * DEADLINE)

    slow = uneven_findings("sharded-straggler.wpl")[0]
    assert (slow["rule"], slow["ranks"]) == ("straggler", [1])
    assert "Layer.forward" in slow["where"]
    assert columns(uneven_findings("sharded-uneven.wpl"), "rule") == [("load_imbalance",)]
    # Gloo's ranges name neither their group nor their peer.
    assert not any(it["ranks"] or it["gain_ns"] for it in uneven_findings("pipeline-straggler.wpl"))
    assert "layout" in run(WARPLINE, "analyze", "pipeline-straggler.wpl").stdout
