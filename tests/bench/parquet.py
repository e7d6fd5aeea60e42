"""Measure `keyed` from Parquet beside the same records as JSON."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from engines import Run, Weir, argument_parser, weir_binary
from main import checked_count
from workloads import BIDS


def as_parquet(data: Path, folder: Path) -> Path:
    """DuckDB writes each file as it does by default. It runs apart, since a child's peak of memory starts at its parent's."""
    folder.mkdir()
    convert = "import duckdb, sys; duckdb.sql('SET enable_progress_bar = false'); "
    convert += "duckdb.read_json(sys.argv[1]).write_parquet(sys.argv[2])"
    for file in data.iterdir():
        subprocess.run([sys.executable, "-c", convert, file, folder / f"{file.stem}.parquet"], check=True)
    return folder


def main() -> None:
    parser = argument_parser("tests/bench/run --parquet", __doc__)
    parser.add_argument("--runs", type=int, default=11, help="pairs of runs (default: 11)")
    args = parser.parse_args()
    binary, data = weir_binary(args.weir), BIDS.provide(args.cache, 1)
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
        weir = Weir(binary, Path(scratch))
        inputs = {"JSON": data, "Parquet": as_parquet(data, Path(scratch) / "parquet")}
        pairs: list[list[Run]] = [[weir.run("keyed", own) for own in inputs.values()] for _ in range(args.runs)]
        records = checked_count("keyed", data, weir.results("keyed", inputs["Parquet"]))
    if (counts := {run.records for pair in pairs for run in pair}) != {records}:
        sys.exit(f"the runs gave {counts} records, where {records} are right")
    for name, runs in zip(inputs, zip(*pairs, strict=True), strict=True):
        seconds, peak = [run.seconds for run in runs], max(run.peak_mb for run in runs)
        print(f"{name}: median {statistics.median(seconds):.2f} s, best {min(seconds):.2f} s, {peak:.0f} MB")
    print(
        f"JSON / Parquet: {statistics.median(json.seconds / own.seconds for json, own in pairs):.2f}, as the pairs' median"
    )


if __name__ == "__main__":
    main()
