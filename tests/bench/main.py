"""Measure Weir beside Apache Flink at parallelism 2, and check Weir's results.

A time is the best of the runs, and a peak of memory the worst. The two engines take turns, so that both meet the same
conditions.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from engines import Flink, Run, Weir, argument_parser, weir_binary
from workloads import NEXMARK, WORKLOADS

START_UPS = 20
IDLE_SECONDS = 10
# Of the input, on which Flink's answers to Nexmark are checked.
CHECKED_SHARE = 0.1
CHECKPOINTS = ["checkpoint: false", "checkpoint: { interval: 1s }"]


def summed_up(runs: list[Run]) -> Run:
    return Run(min(run.seconds for run in runs), max(run.peak_mb for run in runs))


def checked_count(name: str, data: Path, results: Path) -> int:
    """How many records an output has. It ends the benchmark unless they are the right ones."""
    # A child's peak of memory starts at its parent's, so this process has to stay small.
    command = [sys.executable, str(Path(__file__).with_name("check.py")), name, str(data), str(results)]
    check = subprocess.run(command, capture_output=True, text=True, check=False)
    if check.returncode != 0:
        sys.exit(f"{name}: the output in {results.name} failed the check: {check.stderr}")
    return int(check.stdout)


def compare(name: str, data: Path, weir: Weir, flink: Flink | None, runs: int) -> list[Run]:
    """Gives Weir's figures, and then Flink's."""
    weir_runs, flink_runs = [], []
    for number in range(1, runs + 1):
        weir_runs.append(weir.run(name, data))
        print(f"{name}, run {number}: Weir {weir_runs[-1].seconds:.2f} s", file=sys.stderr)
        if flink:
            flink_runs.append(flink.run(name, data))
            print(f"{name}, run {number}: Flink {flink_runs[-1].seconds:.2f} s", file=sys.stderr)

    print(f"{name}: checking Weir's results", file=sys.stderr)
    records = checked_count(name, data, weir.results(name, data))
    if (counts := {run.records for run in weir_runs}) != {records}:
        sys.exit(f"{name}: Weir's runs gave {counts} records, where {records} are right")
    # This is no reason to stop, since Flink 2.3.0 can lose a session.
    if counts := {run.records for run in flink_runs} - {None, records}:
        print(f"{name}: Flink's runs gave {counts} records, where {records} are right")

    return [summed_up(own) for own in [weir_runs, flink_runs] if own]


def report(results: dict[str, list[Run]]) -> None:
    gains = {name: theirs.seconds / ours.seconds for name, (ours, *others) in results.items() for theirs in others}
    rows = []
    for name, runs in results.items():
        cells = [cell for run in runs for cell in [f"{run.seconds:.2f} s", f"{run.peak_mb:.0f} MB"]]
        rows.append(row([name, *cells, *([f"{gains[name]:.1f}"] if gains else [])]))
    print_table(
        ["workload", "Weir", "Weir's peak", *(["Flink", "Flink's peak", "Flink / Weir"] if gains else [])], rows
    )
    if gains:
        print(f"Flink / Weir, as the geometric mean: {statistics.geometric_mean(gains.values()):.1f}")


def cost_of_checkpoints(name: str, data: Path, weir: Weir, runs: int) -> str:
    """Gives the workload's row of the table, from pairs of runs with no checkpoints and with one a second."""
    measured: dict[str, list[Run]] = {setting: [] for setting in CHECKPOINTS}
    for number in range(1, runs + 1):
        for setting in CHECKPOINTS if number % 2 else CHECKPOINTS[::-1]:
            own = measured[setting]
            own.append(weir.run_with(setting, name, data))
            print(f"{name}, run {number}: {own[-1].seconds:.2f} s with {setting}", file=sys.stderr)
    if len(counts := {run.records for own in measured.values() for run in own}) > 1:
        sys.exit(f"{name}: Weir's runs gave {counts} records")

    # The machine's speed drifts by more than the difference, but little within a pair.
    added = sorted(
        with_them.seconds / without.seconds - 1 for without, with_them in zip(*measured.values(), strict=True)
    )
    times = [f"{statistics.median(run.seconds for run in own):.2f} s" for own in measured.values()]
    middle_half = f"{added[runs // 4]:+.0%} to {added[-1 - runs // 4]:+.0%}"
    return row([name, *times, f"{statistics.median(added):+.1%}", middle_half])


def print_table(heads: list[str], rows: list[str]) -> None:
    print(row(heads), row(["-" * 12] * len(heads)), *rows, "", sep="\n")


def row(cells: list[str]) -> str:
    return "| " + " | ".join(f"{cell:<12}" for cell in cells) + " |"


def options() -> argparse.Namespace:
    names = [*WORKLOADS, "startup", "idle"]
    parser = argument_parser("tests/bench/run", __doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--no-flink", action="store_true", help="measure only Weir")
    parser.add_argument("--checkpoints", action="store_true", help="measure what a checkpoint each second costs Weir")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full input to use (default: 1)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each workload on each engine (default: 3)")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in names]:
        parser.error(f"no workload is named {unknown[0]}; there are {', '.join(names)}")
    if args.runs < 1 or args.scale <= 0:
        parser.error("--runs and --scale must be above 0")
    args.names = args.names or (list(WORKLOADS) if args.checkpoints else names)
    return args


def main() -> None:
    args = options()
    binary = weir_binary(args.weir)
    args.cache.mkdir(parents=True, exist_ok=True)
    inputs = {name: WORKLOADS[name].input.provide(args.cache, args.scale) for name in args.names if name in WORKLOADS}

    # The system's temporary folder may be in memory, and output belongs on a disk.
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
        weir = Weir(binary, Path(scratch))
        if inputs and args.checkpoints:
            rows = [cost_of_checkpoints(name, data, weir, args.runs) for name, data in inputs.items()]
            print_table(["workload", "none", "each second", "median added", "middle half"], rows)
        elif inputs:
            flink = None if args.no_flink else Flink(Path(scratch))
            report({name: compare(name, data, weir, flink, args.runs) for name, data in inputs.items()})
            for name in NEXMARK.keys() & inputs:
                if flink:
                    part = NEXMARK[name].input.provide(args.cache, args.scale * CHECKED_SHARE)
                    checked_count(name, part, flink.results(name, part))
        if "startup" in args.names:
            times = [weir.start_up().seconds * 1000 for _ in range(START_UPS)]
            print(f"a job of one record: {statistics.median(times):.0f} ms (median of {START_UPS} runs)")
        if "idle" in args.names:
            print(f"an idle job: {weir.idle_share(IDLE_SECONDS):.1%} of a core (over {IDLE_SECONDS} s)")


if __name__ == "__main__":
    main()
