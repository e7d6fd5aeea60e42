"""Measure what an open page of the console costs a job.

A rate alone varies too much to show a percent or two. So two like jobs share one core, and only one is watched.
"""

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

from engines import argument_parser, cpu_seconds, weir_binary
from server import Server, built_module, serving

JOB = """
name: {name}
checkpoint: {{ interval: 1s }}
modules: {{ bench: bench@1 }}
steps:
- source: {{ type: sequence }}
- map: {{ function: bench.to_user, config: {{ count: 10000 }} }}
- {{ id: counts, key_by: [word], reduce: bench.add_counts }}
- sink: {{ type: discard }}"""

PAGE = Path(__file__).parent.parent / "console/open.js"

WINDOW_SECONDS = 5
# A sample ends 3 s after the page has last asked for it.
CLOSING_SECONDS = 3.2


@dataclass
class Window:
    """Records a second, and the share of one core that each process takes."""

    watched: float
    twin: float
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
        records = {job["name"]: job["records"] for job in server.call("GET", "/v1/jobs")}
        used = [cpu_seconds(server.pid), cpu_seconds_of_group(browser)]
        return [records["watched"], records["twin"], *used, time.perf_counter()]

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
    losses = [
        100 * (1 - own.watched / own.twin * other.twin / other.watched)
        for own, other in zip(opened, closed, strict=True)
    ]
    error = statistics.stdev(losses) / math.sqrt(pairs)
    print(
        f"{pairs} pairs: the job loses {statistics.mean(losses):.1f}% of its rate, with a standard error of {error:.1f}%"
    )
    for name, windows in [("open", opened), ("closed", closed)]:
        rate, _, own, other = (statistics.mean(values) for values in zip(*map(astuple, windows), strict=True))
        print(
            f"{name}: {rate:,.0f} records a second; the server takes {own:.1%} of a core, and the browser {other:.1%}"
        )


def start_jobs(server: Server) -> None:
    for name in ["watched", "twin"]:
        server.call("POST", "/v1/jobs", JOB.format(name=name).encode())
    while not all(job["records"] for job in server.call("GET", "/v1/jobs")):
        time.sleep(0.1)
    core = min(os.sched_getaffinity(0))
    for children in Path(f"/proc/{server.pid}/task").glob("*/children"):
        for thread in (
            thread for child in children.read_text().split() for thread in os.listdir(f"/proc/{child}/task")
        ):
            os.sched_setaffinity(int(thread), {core})


def main() -> None:
    parser = argument_parser("tests/bench/run --console", __doc__)
    parser.add_argument("--pairs", type=int, default=20, help="windows with the page open and closed (default: 20)")
    args = parser.parse_args()
    binary, chromium = weir_binary(args.weir), args.cache.parent / "chromium/bin/chromium"
    if not chromium.exists():
        parser.error("it needs the Chromium that `tests/setup` fetches")
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(binary, Path(scratch) / "weir", built_module(binary)) as server,
    ):
        start_jobs(server)
        link = f"{server.url}/#{server.call('POST', '/v1/passes')['pass']}"
        page = [PAGE, chromium, link, f"{server.url}/#/jobs/watched/steps?step=counts"]
        with subprocess.Popen(["node", *page], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
            browser = int(next(iter(node.stdout or [])))
            time.sleep(5)
            try:
                compare(server, browser, args.pairs)
            finally:
                os.killpg(browser, signal.SIGCONT)


if __name__ == "__main__":
    main()
