"""Measure what an open page of the console costs a job that keeps every core busy."""

import argparse
import contextlib
import math
import os
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from engines import PARALLELISM, build_weir, cpu_seconds
from server import Server, built_module, serving

JOB = """
name: counting
parallelism: {parallelism}
checkpoint: {{ interval: 1s }}
modules: {{ bench: bench@1 }}
steps:
- {{ parallelism: {parallelism}, source: {{ type: sequence }} }}
- map: {{ function: bench.to_user, config: {{ count: 10000 }} }}
- {{ id: counts, key_by: [word], reduce: bench.add_counts }}
- sink: {{ type: discard }}"""

PAGE = Path(__file__).parent.parent / "console/open.js"

WINDOW_SECONDS = 3
# A sample ends 3 s after the page has last asked for it.
CLOSING_SECONDS = 3.2


@dataclass
class Window:
    """Records a second, and the share of one core that each process takes."""

    rate: float
    server: float
    browser: float


def cpu_seconds_of_group(group: int) -> float:
    seconds = 0.0
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            seconds += cpu_seconds(pid) if os.getpgid(pid) == group else 0
    return seconds


def measure(server: Server, browser: int) -> Window:
    def read() -> list[float]:
        used = [cpu_seconds(server.pid), cpu_seconds_of_group(browser)]
        return [server.call("GET", "/v1/jobs/counting")["records"], *used, time.perf_counter()]

    before = read()
    time.sleep(WINDOW_SECONDS)
    *changes, seconds = (now - then for now, then in zip(read(), before, strict=True))
    return Window(*(change / seconds for change in changes))


def compare(server: Server, browser: int, pairs: int) -> None:
    """The browser is frozen and woken, so that no start of it is in any window."""
    opened, closed = [], []
    for _ in range(pairs):
        opened.append(measure(server, browser))
        os.killpg(browser, signal.SIGSTOP)
        time.sleep(CLOSING_SECONDS)
        closed.append(measure(server, browser))
        os.killpg(browser, signal.SIGCONT)
        time.sleep(1)
    losses = [100 * (1 - own.rate / other.rate) for own, other in zip(opened, closed, strict=True)]
    error = statistics.stdev(losses) / math.sqrt(pairs)
    print(
        f"{pairs} pairs: the job loses {statistics.mean(losses):.1f}% of its rate, with a standard error of {error:.1f}%"
    )
    for name, windows in [("open", opened), ("closed", closed)]:
        rate, own, other = (statistics.mean(values) for values in zip(*map(astuple, windows), strict=True))
        print(
            f"{name}: {rate:,.0f} records a second; the server takes {own:.1%} of a core, and the browser {other:.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run --console", description=__doc__)
    parser.add_argument("--pairs", type=int, default=30, help="windows with the page open and closed (default: 30)")
    parser.add_argument("--parallelism", type=int, default=PARALLELISM)
    parser.add_argument("--weir", type=Path, help="measure this binary, and build none")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    binary, chromium = args.weir.resolve() if args.weir else build_weir(), args.cache.parent / "chromium/bin/chromium"
    if not chromium.exists():
        parser.error("it needs the Chromium that `tests/setup` fetches")
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(binary, Path(scratch) / "weir", built_module(binary)) as server,
    ):
        server.call("POST", "/v1/jobs", JOB.format(parallelism=args.parallelism).encode())
        link = f"{server.url}/#{server.call('POST', '/v1/passes')['pass']}"
        page = [PAGE, chromium, link, f"{server.url}/#/jobs/counting/steps?step=counts"]
        with subprocess.Popen(["node", *page], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
            browser = int(next(iter(node.stdout or [])))
            time.sleep(5)
            try:
                compare(server, browser, args.pairs)
            finally:
                os.killpg(browser, signal.SIGCONT)


if __name__ == "__main__":
    main()
