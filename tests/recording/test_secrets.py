"""What a trace shows of a command line, and who may read an output."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from jobs import JOB
from support import BUILD, info, run, warpline

SHOWN = [
    (["--export=ALL,HF_TOKEN=SECRET", "--env=KEY=SECRET"], "--export=*** --env=***"),
    (["db_pass=SECRET", "AccountName=a;AccountKey=SECRET"], "db_pass=*** AccountName=***"),
    (["postgresql://u:p@SECRET@h/db", "https://h/x?sig=SECRET"], "*** ***"),
    (["--api-key", "first", "SECRET", "--pin", "1234"], "--api-key *** *** --pin ***"),
    (["--options", '{"secret": "SECRET"}', "-H", "Bearer SECRET"], "--options *** -H ***"),
    (["-pHUNTER2", "-pHUNTER2=1", "--token", "-SECRET", "SECRET=="], "-p*** -p*** --token *** ***"),
    (["--card", "4111111111111111", "/absent/SECRET"], "--card *** ***"),
    (["serve", "secret", "--mode", "secret"], "serve *** --mode ***"),
    (["--lr=3e-4", "--gpus", "0,1", "-j8", "--amp", "True", "--max-tokens", "-1"], None),
    (["-m", "vllm.entrypoints.api_server", "absent/train.py", "--data", "data", "n=5"], None),
    (["sh", "-c", "true --token \\\n SECRET"], "sh -c 'true --token  ***'"),
    (
        ["sh", "-ec", 'cd data\nA=SECRET prog -p "two SECRET"'],
        "sh -ec 'cd data\nA=*** prog -p ***'",
    ),
    (["sh", "-c", "cat <<E\nsecret\nE"], "sh -c 'cat ***'"),
]


def test_only_what_is_harmless_is_kept():
    Path("data").mkdir()
    for words, shown in SHOWN:
        warpline("profile", "-f", "true", "-o", "out", "--", "true", *words)
        assert info("out.wpl")["command"] == f"true {shown or ' '.join(words)}"


def test_a_home_folder_is_a_tilde_and_a_flag_keeps_all(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("job").symlink_to(JOB)
    words = [f"{Path.cwd()}/job", "features", "say=SECRET", f"say={Path.cwd()}"]
    masked = "~/job features say=*** say=~"
    for flags, shown in ([], masked), (["--full-command"], " ".join(words)):
        warpline("profile", "-f", "true", "-o", "out", *flags, "--", *words)
        facts = info("out.wpl")
        assert [facts["command"], facts["processes"][0]["command"]] == [shown, shown]


def test_an_imported_command_is_masked():
    run(BUILD / "tests" / "make-trace", "made.wpl", 100)
    warpline("export", "-o", "nsys.sqlite", "made.wpl")
    words = {"COMMAND": "/home/ann/vllm", "ARGUMENT_0": "serve", "ARGUMENT_1": "--hf=SECRET"}
    with closing(sqlite3.connect("nsys.sqlite")) as database, database:
        own = "SELECT type, name FROM sqlite_master WHERE type = 'view' OR name LIKE 'warpline%'"
        for kind, name in database.execute(own).fetchall():
            database.execute(f'DROP {kind} IF EXISTS "{name}"')
        database.execute("CREATE TABLE IF NOT EXISTS META_DATA_CAPTURE (name TEXT, value TEXT)")
        rows = [(f"PROCESS_0:{key}", word) for key, word in words.items()]
        database.executemany("INSERT INTO META_DATA_CAPTURE VALUES (?, ?)", rows)
    assert info("nsys.sqlite")["command"] == "~/vllm serve --hf=***"


@pytest.mark.parametrize("mode", [0o600, 0o440, 0o664])
def test_overwriting_keeps_the_permissions(mode):
    outputs = [Path("out.wpl"), Path("out.html"), Path("out.sqlite")]
    owner = (65534, 65533) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path in outputs:
        path.touch()
        path.chmod(mode)
        os.chown(path, *owner)
    warpline("profile", "-f", "true", "-o", "out", JOB, "ranges=a")
    warpline("report", "-f", "-o", "out.html", "out.wpl")
    warpline("export", "-f", "-o", "out.sqlite", "out.wpl")
    for status in map(Path.stat, outputs):
        assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (mode, *owner)
        assert status.st_size > 0
