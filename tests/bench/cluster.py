"""Measure a job on two workers, beside one worker and a Flink cluster, and how long a swap or a loss pauses it."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import failover
from engines import (
    DISCARD,
    HERE,
    PARALLELISM,
    Flink,
    Run,
    argument_parser,
    emptied,
    end_cleanly_on_signals,
    weir_binary,
)
from flink_cluster import standalone
from main import checked_count, print_table, row
from workers import Cluster, coordinated
from workloads import WORKLOADS

PARTS = ["rates", "swaps", "losses"]
NAMES = ["keyed", "wordcount"]
ONE, TWO, FLINK = "Weir, one worker", "Weir, two workers", "Flink, two task managers"
CHECKED_SHARE = 0.1
# The whole input, the part on which results are checked, and two lines, which show how long a job takes to start.
SHARES = [1, CHECKED_SHARE, 0]
STARTS = 2

# Runs a workload on an input. It writes the results to a folder if it is given one, and else discards them.
Contender = Callable[[str, Path, Path | None], Run]


def on_weir(cluster: Cluster, slots: list[int], workload: str, data: Path, output: Path | None) -> Run:
    """Its time runs from the submission until the job is seen to have finished."""
    text = (HERE / "jobs" / f"{workload}.yaml").read_text() + f"parallelism: {PARALLELISM}"
    text = text.replace("${FUNCTIONS:-../functions}", "bench").replace("${INPUT}", str(data))
    if output:
        text = text.replace(DISCARD, f"{{ type: file, path: {output}, format: csv }}")
    with cluster.of(*slots):
        start = time.perf_counter()
        job = cluster.finished(cluster.submit(text))
        seconds = time.perf_counter() - start
        cluster.cancel(job["name"])
    return Run(seconds, 0, job["steps"][-1]["records_in"])


def compare(workload: str, contenders: dict[str, Contender], output: Path, args: argparse.Namespace) -> None:
    source = WORKLOADS[workload].input
    whole, part, least = (source.provide(args.cache, args.scale * share) for share in SHARES)
    times: dict[str, list[float]] = {name: [] for name in contenders}
    counts = set()
    for number in range(1, args.runs + 1):
        for name, contender in contenders.items():
            if name == FLINK and number > args.flink_runs:
                continue
            run = contender(workload, whole, None)
            print(f"{workload}, run {number}: {name} {run.seconds:.2f} s", file=sys.stderr)
            times[name].append(run.seconds)
            counts.add(run.records)

    starts = {name: min(run(workload, least, None).seconds for _ in range(STARTS)) for name, run in contenders.items()}

    # These come last, so that Flink's compiler has seen only the job that is timed.
    for name, contender in contenders.items():
        print(f"{workload}: checking the results of {name}", file=sys.stderr)
        contender(workload, part, emptied(output))
        records = round(checked_count(workload, part, output) / CHECKED_SHARE)
    if counts != {records}:
        sys.exit(f"{workload}: the runs gave {counts} records, where {records} are right")

    report(workload, times, starts)


def report(workload: str, times: dict[str, list[float]], starts: dict[str, float]) -> None:
    """Beside each time is how many times as fast two workers are."""
    seconds = {name: [statistics.median(own), min(own), min(own) - starts[name]] for name, own in times.items()}
    rows = [
        row([name, *(f"{it:.2f} s, {it / two:.2f}" for it, two in zip(own, seconds[TWO], strict=True))])
        for name, own in seconds.items()
    ]
    print_table([workload, "median", "best", "less its start"], rows)


def rates(cluster: Cluster, args: argparse.Namespace) -> None:
    for workload in NAMES:
        contenders: dict[str, Contender] = {ONE: partial(on_weir, cluster, [2]), TWO: partial(on_weir, cluster, [1, 1])}
        with ExitStack() as running:
            if not args.no_flink:
                flink = Flink(cluster.scratch)
                port = running.enter_context(standalone(cluster.scratch / f"flink-{workload}"))
                contenders[FLINK] = partial(flink.run_on_cluster, port)
            compare(workload, contenders, cluster.files / "results", args)


def options() -> argparse.Namespace:
    parser = argument_parser("tests/bench/run --cluster", __doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--no-flink", action="store_true", help="measure only Weir")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full input to use (default: 1)")
    parser.add_argument("--runs", type=int, default=7, help="of each workload on Weir (default: 7)")
    parser.add_argument("--flink-runs", type=int, default=3, help="how many of those Flink joins (default: 3)")
    parser.add_argument("--swaps", type=int, default=30, help="how many (default: 30)")
    parser.add_argument("--losses", type=int, default=4, help="workers to kill, and to freeze (default: 4)")
    args = parser.parse_args()
    if unknown := [part for part in args.parts if part not in PARTS]:
        parser.error(f"no part is named {unknown[0]}; there are {', '.join(PARTS)}")
    if min(args.scale, args.runs, args.flink_runs, args.swaps, args.losses) <= 0:
        parser.error("every number must be above 0")
    args.parts = args.parts or PARTS
    return args


def main() -> None:
    args = options()
    end_cleanly_on_signals()
    binary = weir_binary(args.weir)
    args.cache.mkdir(parents=True, exist_ok=True)
    shares = SHARES if "rates" in args.parts else []
    inputs = [WORKLOADS[name].input.provide(args.cache, args.scale * share) for name in NAMES for share in shares]
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch, coordinated(binary, Path(scratch), *inputs) as cluster:
        if "rates" in args.parts:
            rates(cluster, args)
        if "swaps" in args.parts:
            failover.swaps(cluster, args.swaps)
        if "losses" in args.parts:
            failover.losses(cluster, args.losses)


if __name__ == "__main__":
    main()
