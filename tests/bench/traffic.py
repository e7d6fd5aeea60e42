"""Measure what crosses between a cluster's processes, and what its checkpoints store, as the cluster grows.

It counts bytes, packets and CPU time, so many workers may share few cores.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from engines import argument_parser, cpu_seconds, end_cleanly_on_signals, weir_binary
from main import print_table, row
from workers import CHECKPOINTS, Cluster, coordinated

LAYOUTS = ["2x1", "4x1", "16x1", "2x8", "4x8", "8x8"]
SECONDS = 4
# Records a second for each slot: so few that even 64 slots leave two cores some time, and enough to reach every slot.
TRICKLE, STEADY = 3, 20
SELDOM = "1h"

JOB = """
name: {name}
parallelism: {slots}
modules: {{ bench: bench@1 }}
steps:
- {{ parallelism: {slots}, source: {{ type: sequence, {source} }} }}
- map: {{ function: bench.to_user, config: {{ count: 10000 }} }}
- {{ id: counts, key_by: [word], {window} reduce: bench.add_counts }}
- sink: {{ {sink} }}"""
EVENT_TIME = "event_time: { field: value, max_out_of_orderness: 0s }"
WINDOW = "window: { tumbling: 1h },"

SOCKET = re.compile(r"127\.0\.0\.1:(\d+) +127\.0\.0\.1:(\d+) .*?pid=(\d+)(.*)")


@dataclass(frozen=True)
class Reading:
    """Counters by name, or what they have grown by."""

    counters: defaultdict[str, float]

    def __sub__(self, earlier: "Reading") -> "Reading":
        return Reading(defaultdict(float, {name: now - earlier.counters[name] for name, now in self.counters.items()}))

    def beyond(self, idle: "Reading") -> "Reading":
        """Without what an idle job costs in as long a time, which is mostly heartbeats."""
        share = self.counters["seconds"] / idle.counters["seconds"]
        costs = {name: share * idle.counters[name] for name in ["cpu", "server cpu", "server bytes"]}
        return self - Reading(defaultdict(float, costs))

    def per(self, unit: str, name: str) -> float:
        return self.counters[name] / self.counters[unit]


def read(cluster: Cluster, name: str) -> Reading:
    """The bytes are TCP's payload, so they include TLS. `peer` is between workers, and `server` is to and from it."""
    job = cluster.server.call("GET", f"/v1/jobs/{name}")
    if job["state"] != "running" or job["restarts"]:
        sys.exit(f"{name} has not kept running: {job['error']}")
    counters = defaultdict(float, seconds=time.monotonic(), checkpoints=job["checkpoints"]["completed"])
    counters["records"] = job["steps"][0]["records_out"]
    workers = {worker.process.pid for worker in cluster.workers.values()}
    jobs = [pid for worker in cluster.workers.values() for pid in worker.job_pids()]
    counters["cpu"] = sum(map(cpu_seconds, [*workers, *jobs]))
    counters["server cpu"] = cpu_seconds(cluster.server.pid)

    listed = subprocess.check_output(["ss", "-HOtinp", "state", "established", "src", "127.0.0.1"], text=True)
    ends = {(own, other): (int(pid), details) for own, other, pid, details in SOCKET.findall(listed)}
    for (own, other), (pid, details) in ends.items():
        pids = {pid, ends.get((other, own), (0, ""))[0]}
        if pids & workers and pids <= workers | {cluster.server.pid}:
            kind = "peer" if pids <= workers else "server"
            for field, value in re.findall(r"\b(bytes_acked|data_segs_out):(\d+)", details):
                counters[f"{kind} {'bytes' if field == 'bytes_acked' else 'packets'}"] += int(value)
    return Reading(counters)


def status(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"\n{field}:")[2].split()[0])


class Cases:
    """Each gives the cells of its table's row, for one layout."""

    def __init__(self, cluster: Cluster, workers: int, threads: int) -> None:
        self.cluster, self.slots = cluster, workers * threads
        self.crossing = 1 - 1 / workers
        self.channels = self.slots * (self.slots - threads)
        self.at_rest: Reading | None = None

    @contextmanager
    def running(
        self, name: str, interval: str, source: str = "", window: str = "", sink: str = ""
    ) -> Iterator[Reading]:
        """Gives what it did in a few seconds, once it was under way."""
        text = JOB.format(name=name, slots=self.slots, source=source, window=window, sink=sink or "type: discard")
        self.cluster.job_once(self.cluster.submit(text, interval), lambda job: job["state"] == "running")
        time.sleep(1)
        before = read(self.cluster, name)
        time.sleep(SECONDS)
        done = read(self.cluster, name) - before
        yield done.beyond(self.at_rest) if self.at_rest else done
        self.cluster.cancel(name)

    def idle(self) -> dict[str, str]:
        """It comes first, and the others leave out what it costs."""
        with self.running("idle", SELDOM, f"rate: 0.0001, {EVENT_TIME}", WINDOW) as done:
            self.at_rest = done
            return {
                "bytes a second": f"{done.per('seconds', 'peer bytes'):.0f}",
                "server's bytes a second": f"{done.per('seconds', 'server bytes'):.0f}",
                "CPU": f"{done.per('seconds', 'cpu'):.1%}",
            }

    def busy(self) -> dict[str, str]:
        with self.running("busy", SELDOM) as done:
            pid = next(iter(self.cluster.workers.values())).job_pids()[0]
            return {
                "bytes a record that crosses": f"{done.per('records', 'peer bytes') / self.crossing:.1f}",
                "records a packet": f"{done.per('peer packets', 'records') * self.crossing:.0f}",
                "CPU a record": f"{done.per('records', 'cpu') * 1e9:.0f} ns",
                "server's bytes a slot and second": f"{done.per('seconds', 'server bytes') / self.slots:.0f}",
                "server's CPU": f"{done.per('seconds', 'server cpu'):.1%}",
                "a process's threads": str(status(pid, "Threads")),
                "its memory": f"{status(pid, 'VmRSS') * 1024 / 1e6:.0f} MB",
            }

    def trickle(self) -> dict[str, str]:
        """Each record is a batch of its own, and raises its subtask's watermark."""
        with self.running("trickle", SELDOM, f"rate: {TRICKLE * self.slots}, {EVENT_TIME}", WINDOW) as done:
            return {
                "bytes a batch": f"{done.per('records', 'peer bytes'):.0f}",
                "a channel": f"{done.per('records', 'peer bytes') * self.slots / self.channels:.0f}",
                "packets a batch": f"{done.per('records', 'peer packets'):.1f}",
                "CPU a batch": f"{done.per('records', 'cpu') * 1e6:.0f} µs",
            }

    def barriers(self) -> dict[str, str]:
        with self.running("barriers", "100ms", f"rate: 0.0001, {EVENT_TIME}", WINDOW) as done:
            return {
                "bytes an epoch": f"{done.per('checkpoints', 'peer bytes'):.0f}",
                "packets": f"{done.per('checkpoints', 'peer packets'):.0f}",
                "CPU": f"{done.per('checkpoints', 'cpu') * 1e3:.1f} ms",
                "server's bytes a slot": f"{done.per('checkpoints', 'server bytes') / self.slots:.0f}",
                "server's CPU": f"{done.per('checkpoints', 'server cpu') * 1e3:.1f} ms",
            }

    def stored(self) -> dict[str, str]:
        """Every subtask changes keys and writes a part in each epoch."""
        folder, parts = self.cluster.files / CHECKPOINTS / "stored", self.cluster.files / f"parts-{time.time_ns()}"
        with self.running("stored", "1s", f"rate: {STEADY * self.slots}", sink=f"type: file, path: {parts}"):
            job = self.cluster.job_once("stored", lambda job: job["checkpoints"]["completed"] >= 5)
            checkpoints = job["checkpoints"]
            manifest = (folder / f"checkpoint-{checkpoints['last']['number']}").read_text()
            files = set(re.findall(r"data-[\w.-]+", manifest))
            each = self.slots * checkpoints["completed"]
            return {
                "checkpoints": str(checkpoints["completed"]),
                "manifest's bytes a slot": f"{len(manifest) / self.slots:.0f}",
                "its data files a slot": f"{len(files) / self.slots:.1f}",
                "parts a slot and epoch": f"{len(list(parts.glob('part-*'))) / each:.1f}",
                "the last took": f"{checkpoints['last']['seconds'] * 1e3:.0f} ms",
            }


def main() -> None:
    parser = argument_parser("tests/bench/run --traffic", __doc__)
    described = f"workers and the slots of each (default: {' '.join(LAYOUTS)})"
    parser.add_argument("layouts", nargs="*", metavar="WORKERSxSLOTS", default=LAYOUTS, help=described)
    args = parser.parse_args()
    if not all(re.fullmatch(r"([2-9]|[1-9]\d+)x[1-9]\d*", layout) for layout in args.layouts):
        parser.error("a layout is two or more workers and the slots of each, such as 4x8")
    end_cleanly_on_signals()
    binary = weir_binary(args.weir)
    args.cache.mkdir(parents=True, exist_ok=True)

    tables: dict[str, list[dict[str, str]]] = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch, coordinated(binary, Path(scratch)) as cluster:
        for layout in args.layouts:
            workers, threads = map(int, layout.split("x"))
            cases = Cases(cluster, workers, threads)
            with cluster.of(*workers * [threads]):
                for case in [cases.idle, cases.busy, cases.trickle, cases.barriers, cases.stored]:
                    tables[case.__name__].append({case.__name__: layout} | case())
                    print(f"{layout}: {case.__name__}", file=sys.stderr)
    for rows in tables.values():
        print_table(list(rows[0]), [row(list(cells.values())) for cells in rows])


if __name__ == "__main__":
    main()
