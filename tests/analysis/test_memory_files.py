"""Memory snapshots and the profiler's memory events, against separate Python."""

import json
import lzma
import pickle
import sqlite3
from pathlib import Path

import pytest
from support import ROOT, shared_data, warpline

SAMPLE = ROOT / "tests/data/snapshots/pinned.pickle"
MIB = 1 << 20
# Whether the allocator's model gives their addresses. Those of the last are made up.
KNOWN = {f"inference-{length}": True for length in (128, 256, 512)}
KNOWN |= {"training-128": True, "training-256": True, "forward-large": True}
KNOWN |= {"training-512": False, "expandable": False}


def memory(*words):
    return json.loads(warpline("memory", "--json", *words).stdout)


def known(name):
    return shared_data(f"known/memory/{name}.pickle.xz")


def peak_of(snapshot):
    """Walks back from the state at the end."""
    blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    peak = live = sum(it["requested_size"] for it in blocks if it["state"] != "inactive")
    for event in reversed(max(snapshot["device_traces"], key=len)):
        live += {"alloc": -1, "free_completed": 1}.get(event["action"], 0) * event["size"]
        peak = max(peak, live)
    return peak


@pytest.mark.parametrize("name", KNOWN)
def test_a_real_snapshot_has_its_peak_to_the_byte(name):
    snapshot = pickle.loads(lzma.decompress(known(name).read_bytes()))
    found = memory(known(name))
    assert found["peak_bytes"] == peak_of(snapshot) == sum(it["bytes"] for it in found["at_peak"])
    events = max(snapshot["device_traces"], key=len)
    allocations = sum(event["action"] == "alloc" for event in events)
    assert (found["replay"]["agreed"] == allocations) == KNOWN[name]
    assert (found["replay"]["reason"] is None) == KNOWN[name]
    assert found["findings"] == []


def test_real_runs_are_matched_only_if_they_differ_in_size_alone():
    def predict(kind, *lengths):
        paths = [known(f"{kind}-{length}") for length in lengths]
        return memory("--sizes", ",".join(map(str, lengths)), "--predict", 128, *paths)

    smallest = memory(known("inference-128"))["peak_bytes"]
    assert predict("inference", 256, 128)["predicted_peak_bytes"] == smallest
    # These two differ only in the workspaces of their reductions.
    smallest = memory(known("training-128"))["peak_bytes"]
    assert predict("training", 128, 256)["predicted_peak_bytes"] == smallest
    for found in predict("inference", 128, 256, 512), predict("training", 256, 512):
        assert found["predicted_peak_bytes"] is None
        assert "differ in more than the size" in found["reason"]


def test_a_snapshot_says_the_same_as_a_wpl_and_is_open_to_sql():
    found = memory(SAMPLE)
    assert found["peak_bytes"] == peak_of(pickle.loads(SAMPLE.read_bytes()))
    assert [it["rule"] for it in found["findings"]] == ["out_of_memory", "fragmentation"]
    warpline("export", "--type", "wpl", "-o", "copy.wpl", SAMPLE)
    assert memory("copy.wpl") == found
    sql = "SELECT bytes, count(*) AS n FROM allocations WHERE duration_ns IS NULL GROUP BY 1"
    rows = json.loads(warpline("query", "-f", "json", sql, SAMPLE).stdout)
    assert rows == [{"bytes": 4 * MIB, "n": 2}]
    warpline("export", "--type", "sqlite", "-o", "copy.sqlite", SAMPLE)
    assert sqlite3.connect("copy.sqlite").execute(sql).fetchall() == [(4 * MIB, 2)]


def test_of_several_snapshots_the_one_that_failed_is_explained():
    segment = {"device": 0, "address": 1 << 30, "total_size": 1 << 30}
    segment["blocks"] = [{"size": 1 << 30, "state": "active_allocated"}]
    Path("full.pickle").write_bytes(pickle.dumps([segment]))
    found = memory("full.pickle", SAMPLE)
    assert found["failure"] == memory(SAMPLE)["failure"]
    assert {it["peak_bytes"] for it in found["devices"]} == {1 << 30, found["peak_bytes"]}
    rules = [it["rule"] for it in json.loads(warpline("analyze", "--json", SAMPLE).stdout)]
    assert sorted(rules) == ["fragmentation", "out_of_memory"]


def test_the_profilers_events_count_what_came_before_them():
    def change(time, address, size, total):
        args = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": size}
        args |= {"Total Allocated": total, "Total Reserved": 8192}
        return {"ph": "i", "name": "[memory]", "ts": time, "args": args}

    def span(category, name, time):
        return {"ph": "X", "cat": category, "name": name, "ts": time, "dur": 5}

    events = [span("python_function", "nn.Module: Net_0", 10), span("cpu_op", "aten::mm", 10)]
    events += [span("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 20)]
    events += [change(11, 512, 1024, 5120), change(21, 2048, 512, 5632)]
    events += [change(22, 512, -1024, 4608)]
    Path("t.json").write_text(
        json.dumps({"traceEvents": [it | {"pid": 1, "tid": 1} for it in events]})
    )
    found = memory("t.json")
    assert (found["peak_bytes"], found["reserved_bytes"]) == (5632, 8192)
    assert [(it["bytes"], it["category"], it["module"]) for it in found["at_peak"]] == [
        (4096, "unknown", None),
        (1024, "activations", "Net_0"),
        (512, "gradients", None),
    ]


def test_a_files_name_cannot_drive_the_terminal():
    Path("odd.pickle").write_bytes(SAMPLE.read_bytes().replace(b"job.py", b"\x1b[2Jpy"))
    text = warpline("memory", "odd.pickle").stdout
    assert "\x1b" not in text
    assert "\\x1b[2Jpy" in text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SAMPLE.read_bytes()[:-200], "cut off"),
        (pickle.dumps({"weights": [1.0]}), "no memory snapshot"),
        (pickle.dumps({"segments": 3}), "no memory snapshot"),
        (pickle.dumps({"segments": [Path("x")]}), "names a class"),
        (pickle.dumps({"segments": [{"total_size": -1}]}), "impossible"),
        (pickle.dumps({"segments": []}), "no tensor memory"),
    ],
    ids=range(6),
)
def test_a_bad_pickle_is_named_with_its_cause(data, cause):
    Path("bad.pickle").write_bytes(data)
    message = warpline("memory", "bad.pickle", status=1).stderr
    assert "bad.pickle" in message
    assert cause in message


@pytest.mark.parametrize(
    "flags",
    [
        "--predict 4",
        "--sizes 1,2",
        "--sizes 2,2 --predict 4",
        "--sizes 1,2,3 --predict 4",
        "--gpu-memory 0",
    ],
)
def test_wrong_usage_names_its_flag(flags):
    assert flags.split()[0] in warpline("memory", *flags.split(), SAMPLE, SAMPLE, status=2).stderr
