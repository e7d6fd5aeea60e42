"""Measure how long a swap pauses a job's output, beside an upgrade on Flink, and how fast a busy server answers."""

import itertools
import json
import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from engines import FUNCTIONS, PARALLELISM, Flink, argument_parser, weir_binary

COUNTING = """
name: counting
parallelism: {parallelism}
modules: {{ bench: bench@1 }}
steps:
- {{ parallelism: {parallelism}, source: {{ type: sequence }} }}
- map: {{ function: bench.to_user, config: {{ count: {keys} }} }}
- {{ id: counts, key_by: [word], reduce: bench.add_counts }}
- filter: bench.is_sampled
- sink: {{ type: socket, address: '127.0.0.1:{port}', format: csv, header: false }}"""

SMALL = """
name: small-{number}
modules: {{ bench: bench@1 }}
steps:
- source: {{ type: sequence, rate: 100 }}
- map: {{ function: bench.to_user, config: {{ count: 100 }} }}
- {{ id: counts, key_by: [word], reduce: bench.add_counts }}
- sink: {{ type: discard }}"""

TOKEN = os.urandom(16).hex()
SETTLE_SECONDS = 2


class Server:
    def __init__(self, url: str, pid: int) -> None:
        self.url, self.pid = url, pid
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, method: str, path: str, body: bytes = b"") -> Any:
        request = urllib.request.Request(self.url + path, body, {"Authorization": f"Bearer {TOKEN}"}, method=method)
        with self.opener.open(request) as answer:
            return json.loads(answer.read() or "null")


def built_module(binary: Path) -> bytes:
    built = subprocess.run([binary, "build", FUNCTIONS], check=True, capture_output=True, text=True)
    return Path(built.stdout.strip()).read_bytes()


@contextmanager
def serving(binary: Path, folder: Path, module: bytes, *options: str | Path) -> Iterator[Server]:
    """A server with two versions of `bench`, which differ in a custom section."""
    command: list[str | Path] = [binary, "serve", "--listen", "127.0.0.1:0", "--data-dir", folder, *options]
    with subprocess.Popen(command, env={"WEIR_TOKEN": TOKEN}, stderr=subprocess.PIPE, text=True) as process:
        lines: Iterable[str] = process.stderr or []
        server = Server(next(line.split()[-1] for line in lines if "listening on" in line), process.pid)
        drain = threading.Thread(target=list, args=[lines])
        drain.start()
        try:
            for version in (module, module + b"\x00\x02\x012"):
                server.call("PUT", "/v1/modules/bench", version)
            yield server
        finally:
            process.terminate()
            drain.join()


class Reader:
    """Takes a job's output on a port of its own, and notes when each piece comes."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.times: list[float] = []
        # When each connection first brought something.
        self.beginnings: list[float] = []
        self.latest = b""
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            threading.Thread(target=self._read, args=[self.listener.accept()[0]], daemon=True).start()

    def _read(self, peer: socket.socket) -> None:
        with peer:
            for number, piece in enumerate(iter(lambda: peer.recv(1 << 20), b"")):
                self.times.append(time.perf_counter())
                self.latest = piece
                if number == 0:
                    self.beginnings.append(self.times[-1])

    def wait_for_every_key(self) -> None:
        while not any(int(line.split(b",")[1]) > 4 for line in self.latest.split(b"\n")[:-1] if b"," in line):
            time.sleep(0.1)

    def pause_ms(self, change: Callable[[], object], settle_seconds: float = SETTLE_SECONDS) -> float:
        """The longest silence from just before a change until output has come for a while after it."""
        first = len(self.times) - 1
        change()
        done = len(self.times)
        while len(self.times) == done:
            time.sleep(0.01)
        time.sleep(settle_seconds)
        return 1000 * max(later - earlier for earlier, later in itertools.pairwise(sorted(self.times[first:])))


def report(what: str, milliseconds: list[float]) -> None:
    print(f"{what}: median {statistics.median(milliseconds):.1f} ms, longest {max(milliseconds):.1f} ms", flush=True)


def swapper(server: Server) -> Callable[[], object]:
    """Each call swaps the counting job to the other version of its module."""
    requests = itertools.cycle(json.dumps({"modules": {"bench": f"bench@{it}"}}).encode() for it in [2, 1])
    return lambda: server.call("POST", "/v1/jobs/counting/swap", next(requests))


def weir_pauses(server: Server, keys: int, count: int) -> None:
    reader, swap = Reader(), swapper(server)
    server.call("POST", "/v1/jobs", COUNTING.format(parallelism=PARALLELISM, keys=keys, port=reader.port).encode())
    reader.wait_for_every_key()
    report("Weir, no change", [reader.pause_ms(lambda: None) for _ in range(3)])
    report("Weir, swap", [reader.pause_ms(swap) for _ in range(count)])
    report("Weir, update", [reader.pause_ms(lambda: server.call("PUT", "/v1/jobs/counting", b"{}")) for _ in range(3)])
    server.call("DELETE", "/v1/jobs/counting")


def flink_pauses(folder: Path, keys: int, count: int) -> None:
    reader = Reader()
    command: list[str | Path] = [Flink.LAUNCHER, "upgrades", str(keys), str(reader.port), folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
        reader.wait_for_every_key()

        def upgrade() -> None:
            print(file=cluster.stdin, flush=True)
            next(line for line in cluster.stdout or [] if line == "upgraded\n")

        report("Flink, upgrade", [reader.pause_ms(upgrade) for _ in range(count)])


def crowd(server: Server, large: bytes) -> None:
    for number in range(50):
        server.call("POST", "/v1/jobs", SMALL.format(number=number).encode())
    while not all(job["records"] for job in server.call("GET", "/v1/jobs")):
        time.sleep(0.1)
    upload, times = threading.Thread(target=server.call, args=["PUT", "/v1/modules/large", large]), []
    start = time.perf_counter()
    upload.start()
    while upload.is_alive():
        asked = time.perf_counter()
        server.call("GET", "/v1/jobs")
        times.append(1000 * (time.perf_counter() - asked))
        time.sleep(0.02)
    size, seconds = server.call("GET", "/v1/modules/large")["bytes"] / 1e6, time.perf_counter() - start
    report(f"listing 50 running jobs, {len(times)} times while {size:.0f} MB compile for {seconds:.0f} s", times)


def leb128(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + leb128(number >> 7)


def enlarged(component: bytes, copies: int) -> bytes:
    """The same component with further copies of itself nested in it, all of which are compiled."""
    return component + copies * (b"\x04" + leb128(len(component)) + component)


def main() -> None:
    parser = argument_parser("tests/bench/run --server", __doc__)
    parser.add_argument("--keys", type=int, default=1_000_000, help="the keys of the swapped job (default: a million)")
    parser.add_argument("--swaps", type=int, default=10, help="how many on each engine (default: 10)")
    parser.add_argument("--no-flink", action="store_true", help="measure only Weir")
    args = parser.parse_args()
    binary = weir_binary(args.weir)
    module = built_module(binary)
    args.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
        with serving(binary, Path(scratch) / "weir", module) as server:
            weir_pauses(server, args.keys, args.swaps)
            crowd(server, enlarged(module, 100))
        if not args.no_flink:
            flink_pauses(Path(scratch) / "flink", args.keys, args.swaps)


if __name__ == "__main__":
    main()
