"""Measure `wordcount` and `keyed` beside Renoir, a stream processor whose functions are native Rust."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from engines import HERE, Run, Weir, argument_parser, measure, weir_binary
from main import print_table, row, summed_up
from workloads import WORKLOADS


def built(cache: Path) -> Path:
    command = ["cargo", "build", "--release", "--locked", f"--target-dir={cache / 'renoir'}"]
    subprocess.run(command, cwd=HERE / "renoir", check=True)
    return cache / "renoir" / "release" / "on-renoir"


def on_renoir(program: Path, workload: str, data: Path) -> Run:
    run, printed = measure([program, workload, data])
    return replace(run, records=int(printed))


def main() -> None:
    parser = argument_parser("tests/bench/run --renoir", __doc__)
    parser.add_argument(
        "--runs", type=int, default=5, help="runs on each engine, of which the best counts (default: 5)"
    )
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    program, rows = built(args.cache), []
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
        weir = Weir(weir_binary(args.weir), Path(scratch))
        for name in ["wordcount", "keyed"]:
            data = WORKLOADS[name].input.provide(args.cache, 1)
            pairs = [(weir.run(name, data), on_renoir(program, name, data)) for _ in range(args.runs)]
            if len(counts := {run.records for pair in pairs for run in pair}) > 1:
                sys.exit(f"{name}: the runs gave {counts} records")
            ours, theirs = (summed_up(list(runs)) for runs in zip(*pairs, strict=True))
            cells = [cell for run in [ours, theirs] for cell in [f"{run.seconds:.2f} s", f"{run.peak_mb:.0f} MB"]]
            rows.append(row([name, *cells, f"{theirs.seconds / ours.seconds:.1f}"]))
    print_table(["workload", "Weir", "Weir's peak", "Renoir", "Renoir's peak", "Renoir / Weir"], rows)


if __name__ == "__main__":
    main()
