"""Measure what checkpoints cost, and how fast state comes back. Weir runs alone, at parallelism 2."""

import itertools
import os
import random
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from engines import PARALLELISM, argument_parser, measure, weir_binary

LIVE_SUM = """
checkpoint: {checkpoint}
steps:
- source: {{ type: socket, address: '{address}', format: csv, header: false, schema: {{ key: string, n: int64 }} }}
- {{ id: totals, key_by: [key], sum: n }}
- sink: {{ type: print, format: csv, header: false }}"""

SLOW_SINK = """
checkpoint: {{ interval: 1s }}
steps:
- source: {{ type: sequence, from: 1 }}
- {{ id: same, key_by: [value], max: value }}
- sink: {{ type: socket, address: '{address}' }}"""

STORED = """
steps:
- source:
    type: file
    path: keys.csv
    schema: {{ key: string, n: int64, ts: timestamp }}
    event_time: {{ field: ts, max_out_of_orderness: 1s }}
- {{ id: state, key_by: [key], {verb} }}
- sink: {{ type: discard }}"""


class Job:
    """A job file in a folder of its own."""

    def __init__(self, binary: Path, folder: Path, text: str) -> None:
        (folder / "job.yaml").write_text(f"parallelism: {PARALLELISM}{text}")
        self.command: list[str | Path] = [binary, "run", folder / "job.yaml"]
        self.checkpoints = folder / ".weir" / "job" / "checkpoints"

    def newest(self) -> int:
        names = os.listdir(self.checkpoints) if self.checkpoints.exists() else []
        return max((int(found[1]) for name in names if (found := re.fullmatch(r"checkpoint-(\d+)", name))), default=0)

    def stored_mb(self) -> float:
        usage = subprocess.run(["du", "-sb", self.checkpoints], capture_output=True, text=True, check=False)
        return int(usage.stdout.split()[0]) / 1e6

    def restore_seconds(self, *options: str | Path) -> float:
        """The whole of a run that restores, reads nothing, takes a checkpoint and ends."""
        return min(measure([*self.command, "--stop-after=0", *options])[0].seconds for _ in range(3))


class LiveSum:
    """A running sum by key, which reads a socket and prints."""

    def __init__(self, job: Job, process: subprocess.Popen[bytes], peer: socket.socket) -> None:
        self.job, self.process, self.peer = job, process, peer

    def exchange(self, keys: Iterable[int]) -> float:
        """Sends a record for each key, and gives the seconds until the last result is back."""
        assert self.process.stdout
        lines = "".join(f"user{key},1\n" for key in keys).encode()
        awaited, start = lines.count(b"\n"), time.perf_counter()
        if len(lines) > 50_000:
            threading.Thread(target=self.peer.sendall, args=[lines]).start()
        else:
            self.peer.sendall(lines)
        while awaited:
            results = os.read(self.process.stdout.fileno(), 1 << 16)
            assert results, "the job has ended"
            awaited -= results.count(b"\n")
        return time.perf_counter() - start

    def written_mb(self) -> float:
        (written,) = re.findall(r"^write_bytes: (\d+)", Path(f"/proc/{self.process.pid}/io").read_text(), re.MULTILINE)
        return int(written) / 1e6


class Bench:
    def __init__(self, binary: Path, cache: Path) -> None:
        self.binary, self.cache = binary, cache

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.cache) as folder:
            yield Path(folder)

    @contextmanager
    def connected(self, text: str, **values: str) -> Iterator[tuple[Job, subprocess.Popen[bytes], socket.socket]]:
        with self.folder() as folder, socket.create_server(("127.0.0.1", 0)) as server:
            job = Job(self.binary, folder, text.format(address=f"127.0.0.1:{server.getsockname()[1]}", **values))
            server.settimeout(30)
            with subprocess.Popen(job.command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
                try:
                    with server.accept()[0] as peer:
                        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        yield job, process, peer
                finally:
                    process.kill()

    @contextmanager
    def live_sum(self, checkpoint: str, keys: int) -> Iterator[LiveSum]:
        with self.connected(LIVE_SUM, checkpoint=checkpoint) as parts:
            live = LiveSum(*parts)
            live.exchange(range(keys))
            yield live

    def stall(self) -> None:
        """10M keys, of which 1% change each second, in lots of 200. A lot's delay is the stall that it met."""
        keys, seconds, lots = 10_000_000, 30, 500
        for checkpoint in ["false", "{ interval: 1s }"]:
            with self.live_sum(checkpoint, keys) as live:
                time.sleep(8)
                worst, written = [], [live.written_mb()]
                for _ in range(seconds):
                    start, delays = time.perf_counter(), []
                    for lot in range(1, lots + 1):
                        delays.append(live.exchange(random.sample(range(keys), keys // 100 // lots)))
                        time.sleep(max(0, start + lot / lots - time.perf_counter()))
                    worst.append(max(delays) * 1000)
                    written.append(live.written_mb())
                each = [after - before for before, after in itertools.pairwise(written)]
                print(f"checkpoint: {checkpoint}")
                print(f"  a second's longest delay: median {statistics.median(worst):.1f} ms, most {max(worst):.1f} ms")
                if checkpoint != "false":
                    print(
                        f"  written a second: median {statistics.median(each):.1f} MB, mean {statistics.mean(each):.1f} MB"
                    )
                    print(f"  stored: {live.job.stored_mb():.0f} MB")

    def restore(self) -> None:
        """A million keys, in each kind of table that needs no function."""
        keys = 1_000_000
        for verb in ["sum: n", "window: { tumbling: 1h }, sum: n"]:
            with self.folder() as folder:
                (folder / "keys.csv").write_text("key,n,ts\n" + "".join(f"user{key},1,0\n" for key in range(keys + 1)))
                job = Job(self.binary, folder, STORED.format(verb=verb))
                measure([*job.command, f"--stop-after={keys}"])
                same, rescaled = job.restore_seconds(), job.restore_seconds("--parallelism=3")
                print(f"restoring `{verb}`: {same:.2f} s, and {rescaled:.2f} s at parallelism 3")

    def slow_sink(self) -> None:
        """An endless source, and a reader that takes 1,000 records a second for half a minute."""
        with self.connected(SLOW_SINK) as (job, process, peer), peer.makefile("rb") as lines:
            start = time.perf_counter()
            seen = {job.newest(): start}
            for tick in range(1, 3001):
                for _ in range(10):
                    lines.readline()
                seen.setdefault(job.newest(), time.perf_counter())
                time.sleep(max(0, start + tick / 100 - time.perf_counter()))
            gaps = [after - before for before, after in itertools.pairwise([*seen.values(), time.perf_counter()])]
            print(f"behind a slow sink: {len(seen) - 1} checkpoints in 30 s, at most {max(gaps):.1f} s apart")
            stop = time.perf_counter()
            process.send_signal(signal.SIGTERM)
            print(
                f"behind a stalled one: a stop ends with status {process.wait()} after {time.perf_counter() - stop:.1f} s"
            )

    def endurance(self) -> None:
        """A million keys, of which 1% change between two checkpoints."""
        keys = 1_000_000
        with self.live_sum("{ interval: 20ms }", keys) as live:
            first, sizes = live.job.newest(), []
            for count in range(1, 1001):
                live.exchange(random.sample(range(keys), keys // 100))
                while live.job.newest() < first + count:
                    time.sleep(0.002)
                sizes.append(live.job.stored_mb())
                if count % 200 == 0:
                    with self.folder() as folder:
                        live.process.send_signal(signal.SIGSTOP)
                        measure([self.binary, "savepoint", "create", live.job.checkpoints, folder / "saved"])
                        measure(
                            [
                                *live.job.command,
                                "--stop-after=0",
                                "--state-dir",
                                folder,
                                "--from-savepoint",
                                folder / "saved",
                            ]
                        )
                        seconds = live.job.restore_seconds("--state-dir", folder)
                        live.process.send_signal(signal.SIGCONT)
                    stored = f"{min(sizes[-200:]):.0f} to {max(sizes[-200:]):.0f} MB stored"
                    print(f"up to checkpoint {live.job.newest() - first}: {stored}, a restore takes {seconds:.2f} s")


MEASURES: dict[str, Callable[[Bench], None]] = {
    "stall": Bench.stall,
    "restore": Bench.restore,
    "slow-sink": Bench.slow_sink,
    "endurance": Bench.endurance,
}


def main() -> None:
    parser = argument_parser("tests/bench/run --recovery", __doc__)
    parser.add_argument("names", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)} (default: all)")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in MEASURES]:
        parser.error(f"no measure is named {unknown[0]}")
    args.cache.mkdir(parents=True, exist_ok=True)
    bench = Bench(weir_binary(args.weir), args.cache)
    random.seed(1)
    for name in args.names or MEASURES:
        MEASURES[name](bench)


if __name__ == "__main__":
    main()
