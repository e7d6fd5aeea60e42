"""Swap, rescale and kill a job on workers for a long time. Its output must be exact, and memory and disk flat."""

import itertools
import json
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from engines import argument_parser, end_cleanly_on_signals, weir_binary
from main import print_table, row
from server import swapper
from workers import Cluster, coordinated

NAME = "counting"
USERS = 100_000
WORKERS = 4
# A user's numbers all come from one of the two splits, so they have one right order.
JOB = f"""
name: {NAME}
parallelism: 2
modules: {{ bench: bench@1 }}
steps:
- {{ id: numbers, parallelism: 2, source: {{ type: sequence, rate: 200000 }} }}
- {{ id: pings, map: {{ function: bench.to_ping, config: {{ count: {USERS} }} }} }}
- {{ id: counts, key_by: [user], reduce: bench.add_pings }}
- filter: bench.is_audited
- {{ id: out, sink: {{ type: file, path: out }} }}
- {{ id: windows, input: pings, key_by: [user], window: {{ tumbling: 1s, time: processing }}, reduce: bench.add_pings }}
- sink: {{ type: discard }}"""

PERIODS = 6
# Processes that are often replaced cannot show a leak, so these first periods have only swaps.
CALM_PERIODS = 3
# What a figure may gain between two like periods: this share, and so many megabytes.
SLACK, SLACK_MB = 0.1, 5


def resident_mb(pid: int) -> float:
    """Without mapped files, which the system drops and reads again as it likes."""
    with suppress(FileNotFoundError, ProcessLookupError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) * 1024 / 1e6
    return 0


def stored_mb(files: Iterable[Path]) -> float:
    size = 0
    for file in files:
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size / 1e6


class Soak:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.swap = cluster, swapper(cluster.server)
        self.parallelisms = itertools.cycle([3, 1, 2])
        self.survivor = next(iter(cluster.workers))

    def rescale(self) -> None:
        change = json.dumps({"parallelism": next(self.parallelisms)})
        self.cluster.server.call("PUT", f"/v1/jobs/{NAME}", change.encode())

    def kill_process(self) -> None:
        os.kill(random.choice(self.job_pids()), signal.SIGKILL)

    def kill_worker(self) -> None:
        self.cluster.remove(random.choice([name for name in self.cluster.busy() if name != self.survivor]))
        self.cluster.add(1)

    def job_pids(self) -> list[int]:
        return [pid for worker in self.cluster.workers.values() for pid in worker.job_pids()]

    def settle(self) -> None:
        """Waits for some checkpoints, and deletes the savepoints that changes have left, as a user must."""
        for _ in range(3):
            self.next_checkpoint()
        for savepoint in self.cluster.server.call("GET", f"/v1/jobs/{NAME}/savepoints"):
            self.cluster.server.call("DELETE", f"/v1/jobs/{NAME}/savepoints/{savepoint['id']}")

    def next_checkpoint(self) -> None:
        taken = self.cluster.job_once(NAME, lambda job: job["state"] == "running")["checkpoints"]["completed"]
        self.cluster.job_once(NAME, lambda job: job["state"] == "running" and job["checkpoints"]["completed"] != taken)

    def figures(self) -> dict[str, float]:
        folders = (walked for walked in os.walk(self.cluster.scratch) if Path(walked[0]).name != "out")
        return {
            "server": resident_mb(self.cluster.server.pid),
            "a worker": resident_mb(self.cluster.workers[self.survivor].process.pid),
            "the job": sum(map(resident_mb, self.job_pids())),
            "disk": stored_mb(Path(folder, name) for folder, _, names in folders for name in names),
        }

    def period(self, seconds: float, events: list[Callable[[], object]], done: Counter[int]) -> dict[str, float]:
        """Goes through the events in whole rounds, and gives the median of each figure."""
        deadline, samples = time.monotonic() + seconds, []
        while time.monotonic() < deadline:
            for number, event in enumerate(events):
                time.sleep(random.random())
                event()
                done[number] += 1
                self.settle()
                samples.append(self.figures())
        return {name: statistics.median(sample[name] for sample in samples) for name in samples[0]}


def checked_count(folder: Path) -> int:
    """How many records there are, if each audited user has every one of its numbers once, with the right total."""
    totals = defaultdict(list)
    for part in folder.glob("part-*"):
        for record in map(json.loads, part.read_text().splitlines()):
            if record["tick"] != int(record["user"]) + (record["n"] - 1) * USERS:
                sys.exit(f"a number was lost or counted twice before {record}")
            totals[int(record["user"])].append(record["n"])
    if len(totals) != USERS // 500:
        sys.exit(f"only {len(totals)} users have output")
    for user, own in totals.items():
        # The first user of its split is at most one round ahead.
        if sorted(own) != list(range(1, len(own) + 1)) or len(totals[user % 2]) - len(own) not in (0, 1):
            sys.exit(f"output of user {user} is missing or repeated")
    return sum(map(len, totals.values()))


def main() -> None:
    parser = argument_parser("tests/bench/run --soak", __doc__)
    parser.add_argument("--minutes", type=float, default=30, help="how long to run (default: 30)")
    args = parser.parse_args()
    end_cleanly_on_signals()
    args.cache.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=args.cache) as scratch,
        coordinated(weir_binary(args.weir), Path(scratch)) as cluster,
        cluster.of(*[1] * WORKERS),
    ):
        cluster.submit(JOB, "1s")
        soak, done, periods = Soak(cluster), Counter[int](), []
        events: list[Callable[[], object]] = [soak.swap, soak.rescale, soak.kill_process, soak.kill_worker]
        soak.settle()
        for number in range(PERIODS):
            periods.append(soak.period(60 * args.minutes / PERIODS, events[: 1 if number < CALM_PERIODS else 4], done))
            print(f"period {number + 1}: {periods[-1]}", file=sys.stderr)
        cluster.server.call("POST", f"/v1/jobs/{NAME}/stop")
        records = checked_count(cluster.files / "out")

    rows = [row([name, *(f"{period[name]:.0f} MB" for period in periods)]) for name in periods[0]]
    print_table(["period", *(str(number + 1) for number in range(PERIODS))], rows)
    print("{} swaps, {} rescales, {} killed processes and {} killed workers".format(*done.values()))
    print(f"all {records} audited records are exact")
    for first, last in [(periods[0], periods[CALM_PERIODS - 1]), (periods[CALM_PERIODS], periods[-1])]:
        if grown := [name for name in first if last[name] > first[name] * (1 + SLACK) + SLACK_MB]:
            sys.exit(f"these have grown: {', '.join(grown)}")


if __name__ == "__main__":
    main()
