"""Measure the time from a socket through a keyed reduce to a socket, at a steady rate, on Weir and on Flink."""

import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from engines import Flink, Weir, argument_parser, weir_binary
from main import print_table, row

TICKS_A_SECOND = 1000
USERS = 10_000
WARM_UP_SECONDS = 10
PATIENCE_SECONDS = 60

# Gives the command for a job between these two ports.
Engine = Callable[[int, int], Sequence[str | Path]]
Arrivals = list[tuple[float, bytes]]


def send(peer: socket.socket, ticks: int, each: int, start: float) -> None:
    """A line has a user, the tick at which it is due, and a 1 to add up."""
    users = [b"user-%d," % (number * 7919 % USERS) for number in range(USERS + each)]
    for tick in range(ticks):
        first, ending = tick * each % USERS, b"%d,1\n" % tick
        lines = ending.join(users[first : first + each]) + ending
        time.sleep(max(0, start + tick / TICKS_A_SECOND - time.perf_counter()))
        peer.sendall(lines)


def receive(peer: socket.socket, arrivals: Arrivals) -> None:
    """It parses nothing, so as to be waiting whenever more comes."""
    for piece in iter(lambda: peer.recv(1 << 20), b""):
        arrivals.append((time.perf_counter(), piece))


def delays_ms(arrivals: Arrivals, start: float, records: int) -> list[float]:
    """Each counts from when its record was due, so a sender that is held up hides nothing."""
    counts: Counter[bytes] = Counter()
    delays, rest = [], b""
    for arrived, piece in arrivals:
        *lines, rest = (rest + piece).split(b"\n")
        for user, tick, count in (line.split(b",") for line in lines):
            counts[user] += 1
            if int(count) != counts[user]:
                sys.exit(f"{user!r} has the total {count!r} after {counts[user]} records")
            if (due := int(tick) / TICKS_A_SECOND) >= WARM_UP_SECONDS:
                delays.append(1000 * (arrived - start - due))
    if counts.total() != records:
        sys.exit(f"{counts.total()} of {records} records have come back")
    return delays


def measure(engine: Engine, rate: int, seconds: int) -> list[float]:
    ticks, each = (WARM_UP_SECONDS + seconds) * TICKS_A_SECOND, rate // TICKS_A_SECOND
    arrivals: Arrivals = []
    with socket.create_server(("127.0.0.1", 0)) as source, socket.create_server(("127.0.0.1", 0)) as sink:
        for listener in [source, sink]:
            listener.settimeout(PATIENCE_SECONDS)
        command = engine(source.getsockname()[1], sink.getsockname()[1])
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), sink.accept()[0] as out:
            receiver = threading.Thread(target=receive, args=[out, arrivals])
            receiver.start()
            with source.accept()[0] as peer:
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                start = time.perf_counter()
                send(peer, ticks, each, start)
            receiver.join()
    return delays_ms(arrivals, start, ticks * each)


def main() -> None:
    parser = argument_parser("tests/bench/run --latency", __doc__)
    parser.add_argument("--rate", type=int, default=100_000, help="records a second (default: 100,000)")
    parser.add_argument("--seconds", type=int, default=30, help="how long to measure each engine (default: 30)")
    parser.add_argument("--no-flink", action="store_true", help="measure only Weir")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
        weir = Weir(weir_binary(args.weir), Path(scratch))
        engines: dict[str, Engine] = {
            "Weir": lambda source, sink: ["sh", "-c", weir.command("latency", FROM=str(source), TO=str(sink))]
        }
        if not args.no_flink:
            flink = Flink(Path(scratch)).LAUNCHER
            engines["Flink"] = lambda source, sink: [flink, "latency", str(source), str(sink)]
            engines["Flink, 1 ms"] = lambda source, sink: [flink, "latency", str(source), str(sink), "1"]
        rows = []
        for name, engine in engines.items():
            delays = measure(engine, args.rate, args.seconds)
            cuts = statistics.quantiles(delays, n=1000)
            rows.append(row([name, *(f"{ms:.2f} ms" for ms in [cuts[499], cuts[989], cuts[998], max(delays)])]))
    print_table(["latency", "median", "99%", "99.9%", "longest"], rows)


if __name__ == "__main__":
    main()
