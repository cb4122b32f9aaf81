"""Runs a made-up job until all its ranks are stuck, and writes its Flight Recorder dumps."""

import json
import pickle
from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True)
class Call:
    group: str
    operation: str
    size: int = 1024
    kind: str = "Float"
    peer: int | None = None  # As the job numbers it.


@dataclass
class Job:
    """Tensor-parallel ranks are neighbours, then data-parallel ones, then a pipeline's stages."""

    tensor: int
    data: int
    stages: int
    steps: int = 2
    groups: dict = field(default_factory=dict)

    def __post_init__(self):
        self.size = self.tensor * self.data * self.stages
        self.programs = [self.program(rank) for rank in range(self.size)]

    def group(self, kind, rank, stride, count):
        first = rank - rank // stride % count * stride
        members = [first + stride * i for i in range(count)]
        return self.groups.setdefault((kind, first), (str(len(self.groups)), members))[0]

    def program(self, rank):
        stage_size = self.tensor * self.data
        tensor = self.group("tensor", rank, 1, self.tensor)
        data = self.group("data", rank, self.tensor, self.data)
        pipeline = self.group("pipeline", rank, stage_size, self.stages)
        calls = []
        for source, target in (
            (rank - stage_size, rank + stage_size),
            (rank + stage_size, rank - stage_size),
        ):
            calls += [Call(pipeline, "recv", peer=source)] * (0 <= source < self.size)
            # The stages differ in their number of layers, and so of collectives.
            calls += [Call(tensor, "all_reduce")] * (1 + rank // stage_size % 2) * (self.tensor > 1)
            calls += [Call(pipeline, "send", peer=target)] * (0 <= target < self.size)
        calls += [Call(data, "all_reduce", 4096)] * (self.data > 1)
        return calls * self.steps

    def change(self, rank, place, **fields):
        self.programs[rank][place] = replace(self.programs[rank][place], **fields)

    def play(self, frozen=None):
        """How many calls each rank finishes. `frozen` is a rank and the call at which its GPU
        stops: its peers finish that one, and it does not."""
        members = dict(self.groups.values())
        done = [0] * self.size
        current = lambda r: self.programs[r][done[r]] if done[r] < len(self.programs[r]) else None  # noqa: E731
        dead, pending = set(), list(range(self.size))
        while pending:
            rank = pending.pop()
            call = current(rank)
            if not call or rank in dead:
                continue
            if call.peer is None:
                ranks = members[call.group]
                meets = all(current(r) == call for r in ranks)
            else:
                ranks, theirs = [rank, call.peer], current(call.peer)
                meets = theirs and theirs.peer == rank and theirs.operation != call.operation
            if meets and not dead.intersection(ranks):
                for r in ranks:
                    if (r, done[r]) == frozen:
                        dead.add(r)
                    else:
                        done[r] += 1
                pending += ranks
        return done

    def dump(self, rank, done, ahead):
        """The CPU has issued `ahead` calls beyond the first unfinished one."""
        members = dict(self.groups.values())
        used = sorted({call.group for call in self.programs[rank]} | self.own(rank), key=int)
        counts, entries = dict.fromkeys(used, 0), []
        status = {group: {"last_completed_collective": -1} for group in used}
        for place, call in enumerate(self.programs[rank][: done + 1 + ahead]):
            name = call.operation
            if call.peer is None:
                counts[call.group] += 1
            else:
                own, peer = (members[call.group].index(r) for r in (rank, call.peer))
                name += f" {own}{'->' if name == 'send' else '<-'}{peer}"
            if place < done:
                status[call.group]["last_completed_collective"] = counts[call.group]
            status[call.group]["last_enqueued_collective"] = counts[call.group]
            entries.append(
                {
                    "frames": [{"name": "step", "filename": "train.py", "line": place + 1}],
                    "record_id": place,
                    "pg_id": used.index(call.group),
                    "process_group": (call.group, "undefined"),
                    "collective_seq_id": counts[call.group],
                    "p2p_seq_id": 0,
                    "op_id": place,
                    "profiling_name": f"nccl:{name}",
                    "time_created_ns": 10**18 + 1000 * place,
                    "input_sizes": [[call.size]],
                    "input_dtypes": [call.kind],
                    "output_sizes": [[call.size]],
                    "output_dtypes": [call.kind],
                    "state": "completed" if place < done else "scheduled",
                    "time_discovered_started_ns": None,
                    "time_discovered_completed_ns": None,
                    "retired": place < done,
                    "timeout_ms": 600000,
                    "is_p2p": call.peer is not None,
                }
            )
        return {
            "version": "2.10",
            "pg_config": {
                g: {"name": g, "desc": "undefined", "ranks": str(members[g])} for g in used
            },
            "pg_status": {str(i): status[group] for i, group in enumerate(used)},
            "entries": entries,
        }

    def own(self, rank):
        return {name for name, members in self.groups.values() if rank in members}

    def write(self, folder, done, ahead=0, without=(), as_json=False, protocol=2):
        Path(folder).mkdir()
        for rank in set(range(self.size)) - set(without):
            dump = self.dump(rank, done[rank], ahead)
            data = json.dumps(dump).encode() if as_json else pickle.dumps(dump, protocol)
            Path(folder, f"dump_{rank}").write_bytes(data)
        return folder
