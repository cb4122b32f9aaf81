"""Reading traces."""

import csv
import html
import importlib
import io
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from ._binary import WarplineError, run, say

Row = dict[str, Any]
Option = str | int | bool | None


def _flags(options: dict[str, Option]) -> list[str]:
    named = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    return [
        flag if value is True else f"{flag}={value}"
        for flag, value in named.items()
        if value is not None and value is not False
    ]


def framed(page: str) -> str:
    """A whole page as an element of another, whose styles and scripts it cannot touch."""
    return (
        '<iframe title="warpline report" sandbox="allow-scripts allow-downloads" '
        f'style="width:100%;height:800px;border:1px solid #8886" srcdoc="{html.escape(page)}">'
        "</iframe>"
    )


class Trace:
    """One trace, or several read as one job.

    Keyword options are the command's flags: `filter_nvtx="step"` is `--filter-nvtx=step`.
    Failures raise WarplineError, and warnings go to standard error.
    """

    def __init__(self, *paths: "str | os.PathLike[str]") -> None:
        self._paths = tuple(Path(path).absolute() for path in paths)

    @property
    def paths(self) -> tuple[Path, ...]:
        return self._paths

    @property
    def path(self) -> Path:
        return self.paths[0]

    def _run(self, *words: str, options: dict[str, Option]) -> str:
        answer = run(*words, *_flags(options), *self.paths)
        for message in answer.messages:
            if not message.startswith("wrote "):
                say(message)
        return answer.output

    def stats(self, report: str = "cuda_gpu_kern_sum", **options: Option) -> list[Row]:
        """One report's rows, keyed by column name, as pandas.DataFrame() takes them."""
        if "," in report:
            raise WarplineError("stats() takes one report at a time")
        rows: list[Row] = json.loads(
            self._run("stats", "-r", report, "-f", "json", options=options)
        )
        return rows

    def info(self) -> Row:
        """The processes, devices, time span, event counts, and what was lost."""
        about: Row = json.loads(self._run("info", "--json", options={}))
        return about

    def analyze(self, **options: Option) -> list[Row]:
        """The findings, with the greatest sure gain first."""
        findings: list[Row] = json.loads(self._run("analyze", "--json", options=options))
        return findings

    def whatif(self, *scales: str, **options: Option) -> Row:
        """The measured and the predicted step, given scales such as "cpu:data=0"."""
        flags = [f"--scale={scale}" for scale in scales]
        prediction: Row = json.loads(self._run("whatif", "--json", *flags, options=options))
        return prediction

    def query(self, sql: str, **options: Option) -> list[Row]:
        """The rows of one SQL statement. `warpline query --schema` lists the tables."""
        # The space keeps a statement that begins with a comment from being read as a flag.
        rows: list[Row] = json.loads(self._run("query", "-f", "json", f" {sql}", options=options))
        return rows

    def dataframe(self, sql: str, **options: Option) -> Any:
        """The same rows as a pandas.DataFrame."""
        try:
            pandas = importlib.import_module("pandas")
        except ImportError as error:
            raise WarplineError("dataframe() needs pandas: pip install pandas") from error
        rows = self.query(sql, **options)
        if rows:
            return pandas.DataFrame(rows)
        titles = self._run("query", "-f", "csv", f" {sql}", options=options)
        return pandas.DataFrame(columns=next(csv.reader(io.StringIO(titles))))

    def export(self, path: "str | os.PathLike[str]", **options: Option) -> Path:
        """Converts to the format that `type=`, or else the extension, names."""
        self._run("export", f"--output={os.fspath(path)}", options=options)
        return Path(path)

    def report(self, path: "str | os.PathLike[str]", **options: Option) -> Path:
        """Writes the self-contained page, with its timeline."""
        self._run("report", f"--output={os.fspath(path)}", options=options)
        return Path(path)

    def to_html(self, **options: Option) -> str:
        """That page in a sandboxed iframe, to put in another. Notebooks show this."""
        with tempfile.TemporaryDirectory(prefix="warpline-") as folder:
            return framed(self.report(Path(folder) / "page.html", **options).read_text("utf-8"))

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return f"warpline.load({', '.join(repr(str(path)) for path in self.paths)})"


def load(path: "str | os.PathLike[str]", *more: "str | os.PathLike[str]") -> Trace:
    """Any trace that `warpline stats` reads. It is read anew for each question."""
    for given in (os.fspath(each) for each in (path, *more)):
        recorded = given.removesuffix(".nsys-rep") + ".wpl"
        if not os.path.exists(given) and not os.path.exists(recorded):
            raise FileNotFoundError(f"there is no trace at {given}")
    return Trace(path, *more)
