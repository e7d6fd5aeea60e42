"""Writing a job, running `weir` on it, and comparing what it prints with what it should."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any

TIMEOUT_S = 300  # only turns a hang into a failure
BATCH_BYTES = 256 << 10  # a file source ends a batch after so much input
SHOWN = 300  # characters of a value in a report
LEAST, GREATEST = -(2**63), 2**63 - 1
COUNT = {"word": "string", "n": "int64"}

# A file's name and a line, as in `lib.rs:7` or `File "main.py", line 7`.
PLACE = re.compile(r'([\w-]+\.\w+)(?::|", line )(\d+)')

Record = dict[str, Any]


class Failure(Exception):
    """The module did not do as the suite says."""


def expect(condition: object, fault: str) -> None:
    if not condition:
        raise Failure(fault)


def canonical(value: object) -> str:
    """Equal only for equal values, whereas in Python `True == 1` and `0.0 == -0.0`."""
    return json.dumps(value, sort_keys=True)


def expect_equal(what: str, actual: Sequence[object], expected: Sequence[object]) -> None:
    if canonical(actual) == canonical(expected):
        return
    pairs = zip_longest(map(canonical, actual), map(canonical, expected), fillvalue="nothing")
    row, own, wanted = next((row, own, wanted) for row, (own, wanted) in enumerate(pairs) if own != wanted)
    differs = next(at for at, (one, other) in enumerate(zip_longest(own, wanted)) if one != other)
    start = max(0, differs - SHOWN // 2)
    own, wanted = ("..." * bool(start) + text[start : start + SHOWN] for text in (own, wanted))
    raise Failure(
        f"{what}: {len(actual)} records, and {len(expected)} expected; number {row} is\n  {own}\nand not\n  {wanted}"
    )


def expect_in_any_order(what: str, actual: Iterable[object], expected: Iterable[object]) -> None:
    expect_equal(what, sorted(actual, key=canonical), sorted(expected, key=canonical))


def expect_errors(what: str, errors: Sequence[Record], texts: Sequence[str]) -> None:
    """There is an error for each text, in any order, whose message holds it."""
    left = [error["error"] for error in errors]
    for text in sorted(texts, key=len, reverse=True):
        found = next((message for message in left if text in message), None)
        expect(found is not None, f"{what}: too few errors say {text!r}; the others are {left[:5]}")
        left.remove(found)
    expect(not left, f"{what}: {len(left)} errors too many, such as {left[:3]}")


def bare(values: Iterable[object]) -> list[Record]:
    return [{"value": value} for value in values]


def timestamp(milliseconds: int) -> str:
    """As Weir writes it."""
    instant = datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)
    return instant.isoformat(timespec="milliseconds").removesuffix(".000") + "Z"


@dataclass
class Job:
    """Steps that print under their ids. One job has many branches, since starting `weir` is most of the cost."""

    settings: Record = field(default_factory=dict)
    steps: list[Record] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)

    def source(self, records: Sequence[Record], schema: Mapping[str, object], batch: int = 0, **options: object) -> str:
        """Adds a source, and gives its id. With `batch`, padding keeps its batches to about that many records."""
        name = f"input-{len(self.files)}"
        width = BATCH_BYTES // batch if batch else 0
        self.files[f"{name}.jsonl"] = "".join(json.dumps(record).ljust(width) + "\n" for record in records)
        source = {"type": "file", "path": f"{name}.jsonl", "schema": schema, **options}
        self.steps.append({"id": name, "source": source})
        return name

    def values(self, kind: str, values: Iterable[object], name: str = "value") -> str:
        """Adds a source of one field."""
        return self.source([{name: value} for value in values], {name: kind})

    def step(self, name: str, source: str | None, also: Sequence[str] = (), /, **keys: object) -> None:
        """Adds a step, and prints its results, and its other outputs that `also` names."""
        self.steps.append({"id": name, **({"input": source} if source else {}), **keys})
        for output in [name, *(f"{name}.{side}" for side in also)]:
            sink = {"type": "print", "prefix": output}
            self.steps.append({"id": f"print-{output.replace('.', '-')}", "input": output, "sink": sink})


class Run:
    """What a `weir run` printed: `run[OUTPUT]` has the records of a step, or of its `ID.errors`."""

    def __init__(self, stdout: str, stderr: str) -> None:
        self.stderr = stderr
        self.lines: defaultdict[str, list[str]] = defaultdict(list)
        for line in stdout.split("\n")[:-1]:
            prefix, _, record = line.partition("> ")
            self.lines[prefix].append(record)

    def __getitem__(self, output: str) -> list[Record]:
        """`OUTPUT:1` has only those of one subtask among several."""
        own = (lines for prefix, lines in self.lines.items() if output in (prefix, prefix.partition(":")[0]))
        return list(json.loads(f"[{','.join(map(','.join, own))}]"))

    def gave(self, output: str, expected: Sequence[Record]) -> None:
        expect_equal(output, self[output], expected)

    def rejected(self, step: str, texts: Sequence[str]) -> None:
        expect_errors(step, self[f"{step}.errors"], texts)

    def said(self, text: str) -> None:
        expect(text in self.stderr, f"stderr lacks {text!r}:\n{self.stderr}")

    def log(self, step: str, subtask: int = 0) -> list[str]:
        return re.findall(rf"^\[{step} {subtask}\] (.*)$", self.stderr, re.MULTILINE)


@dataclass
class Weir:
    """The binary and the module, with a folder for one case."""

    binary: str
    module: Path
    folder: Path

    def command(self, verb: str, job: Job) -> list[str]:
        """Writes the job and its input, and gives the command for it."""
        top = {"name": "suite", "parallelism": 1, "restart": False, "modules": {"m": str(self.module)}}
        text = json.dumps({**top, **job.settings, "steps": job.steps}, indent=1, ensure_ascii=False)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "job.json").write_text(text, encoding="utf-8")
        for name, contents in job.files.items():
            path = self.folder / name
            # A resumed job would take a file that is written again for a changed one.
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(contents, encoding="utf-8")
        return [self.binary, verb, str(self.folder / "job.json"), "--state-dir", str(self.folder / "state")]

    def run(self, job: Job, *options: str, verb: str = "run", status: int = 0) -> Run:
        command = [*self.command(verb, job), *options]
        try:
            done = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, check=False)
        except subprocess.TimeoutExpired as timeout:
            raise Failure(f"weir did not end within {TIMEOUT_S} s") from timeout
        stderr = done.stderr.decode()
        expect(done.returncode == status, f"weir ended with {done.returncode} and not {status}:\n{stderr[-4000:]}")
        return Run(done.stdout.decode(), stderr)

    def functions(self) -> set[str]:
        """The module's functions, which Weir lists when a job names one that it lacks."""
        job = Job()
        job.step("probe", job.values("int64", []), map="m.absent")
        stderr = self.run(job, verb="check", status=2).stderr
        expect("the module has" in stderr, stderr)
        return set(re.findall(r"`(\w+)` \(", stderr.partition("the module has")[2]))

    def dead_letters(self, step: str) -> list[Record]:
        parts = sorted((self.folder / "state" / "dead-letters" / step).glob("part-*"))
        return [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]

    def expect_place_of_crash(self, errors: Sequence[Record]) -> None:
        """Each crash names a file of the module's project, and a line there that speaks of a crash."""
        for message in (error["error"] for error in errors if "crashed on purpose" in error["error"]):
            lines = (
                path.read_text(encoding="utf-8").split("\n")[int(number) - 1 : int(number)]
                for name, number in PLACE.findall(message)
                for path in self.module.parent.rglob(name)
                if ".weir" not in path.relative_to(self.module.parent).parts
            )
            found = any("crash" in "".join(line).lower() for line in lines)
            expect(found, f"no file and line of the crash under {self.module.parent} is named in:\n{message}")
