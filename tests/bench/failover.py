"""How long the output of a job with a million keys on two workers pauses: for a swap, and when a worker is lost."""

import signal
import sys
import time
from collections.abc import Callable
from typing import Any

from engines import PARALLELISM
from server import COUNTING, Reader, report, swapper
from workers import PATIENCE_SECONDS, Cluster

KEYS = 1_000_000
# A swap's answer comes after both of its checkpoints, so little is left to settle.
SETTLE_SECONDS = 0.5
FAULTS = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}
FILE_SINK = "\n- { input: sampled, sink: { type: file, path: sampled } }"


def counting(reader: Reader) -> str:
    return COUNTING.format(parallelism=PARALLELISM, keys=KEYS, port=reader.port)


def swaps(cluster: Cluster, count: int) -> None:
    reader, swap = Reader(), swapper(cluster.server)
    # One connection, so that one worker's output cannot hide the other's pause.
    text = counting(reader).replace("- sink:", "- parallelism: 1\n  sink:")
    with cluster.of(1, 1):
        name = cluster.submit(text)
        reader.wait_for_every_key()
        # In turns, and for as long each, so that both meet the machine's own stalls alike.
        pairs = [[reader.pause_ms(change, SETTLE_SECONDS) for change in (lambda: None, swap)] for _ in range(count)]
        for what, pauses in zip(["no change", "a swap"], zip(*pairs, strict=True), strict=True):
            report(f"{what}, {count} times", list(pauses))
        if len(reader.beginnings) != 1:
            sys.exit("the job was restarted or redeployed during the swaps")
        cluster.cancel(name)


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("the job's output has not come back")
        time.sleep(0.02)


def keys_of(job: Any) -> int:
    return int(next(step["state_entries"] for step in job["steps"] if step["id"] == "counts"))


def lose(cluster: Cluster, name: str, reader: Reader, fault: signal.Signals, turn: int) -> tuple[float, float]:
    """The milliseconds until the next attempt's first record on the socket, and until its first published file."""
    cluster.add(1, is_new=True)
    taken = cluster.job_once(name, lambda job: keys_of(job) == KEYS)["checkpoints"]["completed"]
    cluster.job_once(name, lambda job: job["checkpoints"]["completed"] >= taken + 2)
    victim, connections = cluster.busy()[turn % 2], len(reader.beginnings)

    start = time.perf_counter()
    cluster.workers[victim].signal_machine(fault)
    wait_until(lambda: len(reader.beginnings) > connections)
    earlier = set(cluster.files.glob("sampled/part-*"))
    wait_until(lambda: bool(set(cluster.files.glob("sampled/part-*")) - earlier))
    published = time.perf_counter()
    cluster.remove(victim)
    return 1000 * (reader.beginnings[connections] - start), 1000 * (published - start)


def losses(cluster: Cluster, count: int) -> None:
    """It takes a checkpoint every second. The spare worker has yet to fetch and compile the module."""
    reader = Reader()
    with cluster.of(1, 1):
        name = cluster.submit(counting(reader).replace("- filter:", "- id: sampled\n  filter:") + FILE_SINK, "1s")
        for what, fault in FAULTS.items():
            sent, published = zip(*(lose(cluster, name, reader, fault, turn) for turn in range(count)), strict=True)
            report(f"a worker {what}, {count} times, until a record on the socket", list(sent))
            report(f"a worker {what}, {count} times, until a published file", list(published))
        cluster.cancel(name)
