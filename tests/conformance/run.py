#!/usr/bin/env python3
"""Runs conformance cases on Weir and compares what it writes with each case's expected/."""

import argparse
import json
import math
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

TIMEOUT_S = 60
TOLERANCE = 1e-9
SHOWN = 3  # differences of each kind printed for one output
SMALL_CASE = 13  # a case of at most so many records is interrupted after each
STOPS_IN_LARGE_CASE = 4
SUMMARY = "summary.json"
BEFORE_PUBLISHING = "manifest-written:2"  # the first manifest starts the run, and the second is the stop's checkpoint
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:\d\d)(?:\.(\d{1,3})0*)?([Zz]|[+-]\d\d:\d\d)")

Place = tuple[str | int, ...]  # where a value is inside a record


class Failure(Exception):
    """A case could not be run, or its files could not be read."""


@dataclass
class Record:
    line: str
    values: dict[Place, object]


@dataclass
class Life:
    """One run of a case."""

    parallelism: int
    stop_after: int | None = None
    is_killed: bool = False
    # If it is submitted to the server at WEIR_SERVER instead: the folder where that server's paths start.
    served_in: Path | None = None

    def __str__(self) -> str:
        end = f", {'killed' if self.is_killed else 'stopped'} after record {self.stop_after}"
        return f"parallelism {self.parallelism}{'' if self.stop_after is None else end}"


Verdict = tuple[list[Life], list[str]]  # a run, and what is wrong with it


def epoch_ms(text: str) -> int | None:
    match = RFC_3339.fullmatch(text)
    if match is None:
        return None
    day, time, fraction, zone = match.groups("")
    try:
        instant = datetime.fromisoformat(f"{day}T{time}{'+00:00' if zone in 'Zz' else zone}")
    except ValueError:
        return None
    return (instant - EPOCH) // timedelta(milliseconds=1) + int(fraction.ljust(3, "0"))


def flatten(value: object, place: Place = ()) -> Iterator[tuple[Place, object]]:
    """Yields every non-null value, so an absent field equals a null one."""
    if isinstance(value, dict):
        yield place, ("struct",)
        for name, item in value.items():
            yield from flatten(item, (*place, name))
    elif isinstance(value, list):
        yield place, ("list", len(value))
        for index, item in enumerate(value):
            yield from flatten(item, (*place, index))
    elif isinstance(value, bool):
        yield place, ("bool", value)  # in Python, True == 1
    elif isinstance(value, str):
        ms = epoch_ms(value)
        yield place, value if ms is None else ms
    elif value is not None:
        yield place, value


def read(files: Iterable[Path]) -> list[Record]:
    records = []
    for file in files:
        for number, line in enumerate(file.read_bytes().splitlines(), 1):
            try:
                text = line.decode("utf-8")
                records.append(Record(text, dict(flatten(json.loads(text)))))
            except ValueError as error:
                raise Failure(f"{file.parent.name}/{file.name} line {number} is not JSON: {error}") from error
    return records


def committed_files(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()) if folder.exists() else []:
        if not entry.name.startswith("."):
            yield from committed_files(entry) if entry.is_dir() else [entry]


def compare(expected: list[Record], actual: list[Record]) -> tuple[list[str], list[str]]:
    """The lines missing from `actual` and the lines it should not have, as multisets."""
    float_places = {place for record in expected for place, value in record.values.items() if isinstance(value, float)}

    def split(record: Record) -> tuple[frozenset[tuple[Place, object]], list[float]]:
        floats = {p: v for p, v in record.values.items() if p in float_places and isinstance(v, (int, float))}
        exact = frozenset((p, ("float",) if p in floats else v) for p, v in record.values.items())
        return exact, [floats[p] for p in sorted(floats, key=repr)]

    waiting: defaultdict[object, list[tuple[list[float], str]]] = defaultdict(list)
    for record in expected:
        exact, floats = split(record)
        waiting[exact].append((floats, record.line))
    unexpected = []
    for record in actual:
        exact, floats = split(record)
        for index, (wanted, _) in enumerate(waiting[exact]):
            if all(math.isclose(a, b, rel_tol=TOLERANCE) for a, b in zip(floats, wanted, strict=True)):
                del waiting[exact][index]
                break
        else:
            unexpected.append(record.line)
    return sorted(line for left in waiting.values() for _, line in left), sorted(unexpected)


def copy_inputs(case: Path, work: Path) -> None:
    """Copies contents and not permissions, so a read-only case gives a writable copy."""
    for file in case.rglob("*"):
        relative = file.relative_to(case)
        if file.is_file() and relative.parts[0] not in ("expected", "out"):
            (work / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, work / relative)


def run_job(weir: str, work: Path, life: Life) -> None:
    command = [weir, "run", "job.yaml", "--parallelism", str(life.parallelism), "--summary", SUMMARY]
    if life.stop_after is not None:
        command += ["--stop-after", str(life.stop_after)]
    environment = os.environ | ({"WEIR_FAIL_POINT": BEFORE_PUBLISHING} if life.is_killed else {})
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, cwd=work, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            if process.wait(TIMEOUT_S) == (-signal.SIGKILL if life.is_killed else 0):
                return
            problem = f"exit status {process.returncode}"
        except subprocess.TimeoutExpired:
            problem = f"timed out after {TIMEOUT_S} s"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        log.seek(0)
        raise Failure("\n".join([problem, *log.read().decode(errors="replace").splitlines()[-10:]]))


def serve_job(weir: str, work: Path, life: Life, folder: Path) -> None:
    """Runs a case in the server's folder, and leaves that empty again."""

    def call(*words: str | Path) -> str:
        done = subprocess.run([weir, "job", *words], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Failure(done.stderr)
        return done.stdout

    shutil.copytree(work, folder, dirs_exist_ok=True)
    with (folder / "job.yaml").open("a") as text:
        text.write(f"\nparallelism: {life.parallelism}\ncheckpoint: {{ url: checkpoints }}\n")
    job, deadline = json.loads(call("submit", "--json", folder / "job.yaml")), time.monotonic() + TIMEOUT_S
    while job["state"] not in ("finished", "failed") and time.monotonic() < deadline:
        time.sleep(0.02)
        job = json.loads(call("show", "--json", job["name"]))
    call("cancel", job["name"])
    shutil.copytree(folder, work, dirs_exist_ok=True)
    for entry in folder.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    if job["state"] != "finished" or job["restarts"]:
        raise Failure(f"it is {job['state']}, after {job['restarts']} restarts: {job['error']}")


@contextmanager
def copy_after(weir: str, case: Path, lives: list[Life]) -> Iterator[Path]:
    """A temporary copy of a case, in which these lives have run."""
    with tempfile.TemporaryDirectory(prefix="weir-conformance-") as temporary:
        work = Path(temporary)
        copy_inputs(case, work)
        for life in lives:
            serve_job(weir, work, life, life.served_in) if life.served_in else run_job(weir, work, life)
        yield work


def records_read(work: Path) -> int:
    """How many records the last life read."""
    return int(json.loads((work / SUMMARY).read_text())["records"])


def check(weir: str, case: Path, lives: list[Life], left_to_read: int | None = None) -> list[str]:
    """What is wrong with one run of one case; nothing if it passes."""
    outputs = sorted((case / "expected").glob("*.jsonl"))
    if not outputs or not (case / "job.yaml").is_file():
        return ["not a case: it needs job.yaml and expected/NAME.jsonl"]
    problems = []
    try:
        with copy_after(weir, case, lives) as work:
            # A job that started over instead of resuming could give the right output too.
            if left_to_read is not None and records_read(work) != left_to_read:
                problems.append(f"the last life read {records_read(work)} records, but {left_to_read} were left")
            for output in outputs:
                expected, actual = read([output]), read(committed_files(work / "out" / output.stem))
                missing, unexpected = compare(expected, actual)
                if missing or unexpected:
                    problems.append(
                        f"out/{output.stem}: {len(missing)} of {len(expected)} missing, {len(unexpected)} unexpected"
                    )
                    problems += [f"  missing    {line}" for line in missing[:SHOWN]]
                    problems += [f"  unexpected {line}" for line in unexpected[:SHOWN]]
    except (Failure, OSError) as error:
        problems += str(error).splitlines()
    return problems


def straight_runs(weir: str, case: Path, widths: list[int], served_in: Path | None) -> Iterator[Verdict]:
    for width in widths:
        lives = [Life(width, served_in=served_in)]
        yield lives, check(weir, case, lives)


def interrupted_runs(weir: str, case: Path, widths: list[int]) -> Iterator[Verdict]:
    """Runs that stop after some record, and resume at the next of `widths`."""
    whole = [Life(widths[0])]
    try:
        with copy_after(weir, case, whole) as work:
            total = records_read(work)
    except (Failure, OSError) as error:
        yield whole, str(error).splitlines()
        return
    stops = list(range(1, total + 1))
    if total > SMALL_CASE:
        stops = sorted(random.Random(case.resolve().name).sample(stops, STOPS_IN_LARGE_CASE))
    for turn, stop in enumerate(stops):
        # Each pair of widths gets both a clean stop and a kill.
        first, second = (widths[(turn // 2 + step) % len(widths)] for step in (0, 1))
        lives = [Life(first, stop, is_killed=turn % 2 == 1), Life(second)]
        yield lives, check(weir, case, lives, total - stop)


def parallelisms(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d*(,[1-9]\d*)*", text):
        raise argparse.ArgumentTypeError("expected positive numbers, such as 1,3")
    return [int(number) for number in text.split(",")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", default="weir", metavar="PATH", help="the binary (default: weir on PATH)")
    parser.add_argument("--parallelism", type=parallelisms, default=[1, 3], metavar="N,N", help="default: 1,3")
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--interrupt", action="store_true", help="stop each case midway, and resume it")
    way.add_argument("--served-in", type=Path, metavar="DIR", help="use WEIR_SERVER, whose empty --allow-path this is")
    parser.add_argument("cases", nargs="*", type=Path, metavar="CASE_DIR", help="default: the cases beside this script")
    args = parser.parse_args()
    if args.served_in and any(args.served_in.iterdir()):
        parser.error("the folder of --served-in must be empty, since each case clears it")
    beside = Path(__file__).resolve().parent / "cases"
    cases: list[Path] = args.cases or sorted(path for path in beside.glob("*") if path.is_dir())

    passed = failed = 0
    weir = shutil.which(args.weir)
    if weir is None:
        print(f"cannot run {args.weir}: no such executable")
    elif not cases:
        print("no cases found")
    else:
        runs = interrupted_runs if args.interrupt else partial(straight_runs, served_in=args.served_in)
        for case in cases:
            for lives, problems in runs(os.path.abspath(weir), case, args.parallelism):
                story = "; then ".join(map(str, lives))
                print(f"{'FAIL' if problems else 'ok  '} {case.resolve().name} ({story})", flush=True)
                for problem in problems:
                    print(f"       {problem}")
                failed += bool(problems)
                passed += not problems
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
