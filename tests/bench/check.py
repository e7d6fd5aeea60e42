"""Compare a workload's output with what DuckDB makes of its input, and print how many records it has."""

import argparse
import sys
from pathlib import Path

import duckdb
from workloads import CHECKS

READERS = {
    ".csv": "read_csv({}, header = true)",
    ".json": "read_json({})",
    ".jsonl": "read_json({})",
    ".txt": "read_csv({}, header = false, columns = {{ line: varchar }})",
}


def table(folder: Path) -> str:
    """The files of an input or a sink, by their numbers, so that `part-0-10` follows `part-0-9`."""
    parts = sorted(folder.glob("part-*"), key=lambda part: [int(number) for number in part.stem.split("-")[1:]])
    if not parts:
        sys.exit(f"{folder} has no records")
    return READERS[parts[0].suffix].format([str(part) for part in parts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=CHECKS)
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    database = duckdb.connect(config={"temp_directory": str(args.output.with_name("duckdb"))})
    database.execute("SET enable_progress_bar = false")
    streams = {own.name: own for own in args.input.iterdir() if own.is_dir()} or {"input": args.input}
    for name, folder in streams.items():
        database.execute(f"CREATE VIEW {name} AS SELECT *, filename FROM {table(folder)}")
    database.execute(f"CREATE VIEW output AS FROM {table(args.output)}")

    def digest(query: str) -> tuple[int, int]:
        """Enough to tell wrong rows from right ones, without holding them all."""
        ((rows, hashes),) = database.sql(
            f"SELECT count(*), sum(hash(concat_ws(',', *COLUMNS(*)))) FROM ({query})"
        ).fetchall()
        return rows, hashes

    workload = CHECKS[args.workload]
    expected, observed = digest(workload.expected), digest(workload.observed)
    if observed != expected:
        sys.exit(f"its {observed[0]} rows differ from DuckDB's {expected[0]}")
    print(database.sql("SELECT count(*) FROM output").fetchall()[0][0])


if __name__ == "__main__":
    main()
