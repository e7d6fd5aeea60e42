"""Time each verb, partitioner and format, and inputs of unusual shapes, at three sizes. Weir runs alone."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from engines import DISCARD, Run, Weir, argument_parser, emptied, weir_binary
from main import print_table, row, summed_up

MANY = 10_000_000
FEW = 1000
USERS = "'user-' || hash(i) % 10000"
TIMED = ", event_time: { field: ts, max_out_of_orderness: 2s }"
TOTALS = ["map: bench.to_euros", "{ id: totals, key_by: [user], reduce: bench.add_euros }"]
WRITE = 'sink: {{ type: file, path: "${{OUTPUT}}", format: {} }}'


@dataclass(frozen=True)
class Data:
    # SQL of the record's number `i`.
    columns: str
    records: int = MANY
    extension: str = "jsonl"
    records_a_file: int | None = None

    def write(self, folder: Path, records: int) -> None:
        """DuckDB runs apart, since a child's peak of memory starts at its parent's."""
        emptied(folder).mkdir()
        each = self.records_a_file or records // 2
        copy = "COPY (SELECT {} FROM range({}, {}) AS _(i)) TO '{}/part-{:05}.{}';"
        copies = (
            copy.format(self.columns, at, at + each, folder, at // each, self.extension)
            for at in range(0, records, each)
        )
        run = "import duckdb, sys; duckdb.sql('SET enable_progress_bar = false;' + sys.stdin.read())"
        subprocess.run([sys.executable, "-c", run], input="".join(copies), text=True, check=True)


def bids(user: str = USERS, more: str = "") -> str:
    return f"{user} AS user, (hash(i + 1) % 100000)::BIGINT AS price, 1700000000000 + i // 20 AS ts{more}"


@dataclass(frozen=True)
class Case:
    data: Data
    steps: list[str]
    source_options: str = ""
    parallelism: str = "2"
    # Whether the sink has had a fitting number of records, given how many were read.
    fits: Callable[[int, int], bool] = lambda read, written: written == read
    sink: str = f"sink: {DISCARD}"

    def job(self) -> str:
        source = f'{{ id: in, source: {{ type: file, path: "${{INPUT}}"{self.source_options} }} }}'
        steps = "".join(f"- {step}\n" for step in [source, *self.steps, f"{{ id: out, {self.sink} }}"])
        return f'modules: {{ bench: "${{FUNCTIONS}}" }}\nsteps:\n{steps}'


def fewer(read: int, written: int) -> bool:
    return 0 < written <= read


BIDS = Data(bids())
FOLDS = [f"{verb}: price" for verb in ["sum", "min", "max", "min_by", "max_by"]] + ["aggregate: { mean: avg(price) }"]
WINDOWS = ["tumbling: 10s", "sliding: 10s, slide: 5s", "session: 1s", "count: 1", "count: 10, slide: 1"]
PARTITIONERS = ["forward", "rebalance", "rescale", "shuffle", "global", "{ hash: [user] }", "{ range: price }"]
PARTITIONERS += ["{ range: price, bounds: [50000] }", "{ custom: bench.by_remainder, key: [price] }"]
WIDE = "".join(f", i % {7 + n} AS number_{n}, 'text-' || i % {7 + n} AS text_{n}" for n in range(98)) + ", i"
NESTED = ", [{ 'item': i % 97, 'tags': ['new', 'tag-' || i % 13] }, { 'item': i % 89, 'tags': ['old'] }] AS basket"

CASES = {
    "map": Case(BIDS, TOTALS[:1]),
    "filter": Case(BIDS, ["filter: bench.is_wanted"], fits=fewer),
    "flat_map": Case(BIDS, ["select: [user]", "flat_map: bench.split"]),
    "reduce": Case(BIDS, TOTALS),
    **{fold.split(":")[0]: Case(BIDS, [f"{{ id: fold, key_by: [user], {fold} }}"]) for fold in FOLDS},
    **{
        f"window {window}": Case(
            BIDS,
            [TOTALS[0], f"{{ id: totals, key_by: [user], window: {{ {window} }}, reduce: bench.add_euros }}"],
            TIMED,
            fits=lambda read, written: 0 < written <= 2 * read,
        )
        for window in WINDOWS
    },
    "join": Case(
        BIDS,
        ["{ id: pairs, join: { left: in, right: in, left_key: [user], right_key: [user], between: [0s, 1ms] } }"],
        TIMED,
        fits=lambda read, written: read <= written < 2 * read,
    ),
    "window join": Case(
        BIDS,
        [
            "{ id: pairs, join: { left: in, right: in, left_key: [user], right_key: [user] }, window: { tumbling: 1ms } }"
        ],
        TIMED,
        fits=lambda read, written: read <= written < 2 * read,
    ),
    "process": Case(
        BIDS,
        ["{ id: activity, key_by: { function: bench.user_and_period }, process: bench.track }"],
        TIMED + ", schema: { user: string, price: int64, ts: timestamp }",
        fits=fewer,
    ),
    "union": Case(
        BIDS,
        ["{ id: copy, select: [user, price, ts] }", f"{{ input: [in, copy], {TOTALS[0]} }}"],
        fits=lambda read, written: written == 2 * read,
    ),
    **{f"partition {how}": Case(BIDS, [f"{{ partition: {how}, {TOTALS[0]} }}"]) for how in PARTITIONERS},
    "partition broadcast": Case(
        BIDS, [f"{{ partition: broadcast, {TOTALS[0]} }}"], fits=lambda read, written: written == 2 * read
    ),
    **{f"write {format}": Case(BIDS, [], sink=WRITE.format(format)) for format in ["json", "csv", "parquet"]},
    "write text": Case(BIDS, ["select: [user]"], sink=WRITE.format("text")),
    "print": Case(BIDS, [], sink="sink: { type: print }"),
    "50 steps": Case(
        BIDS,
        [f"{{ id: step-{n}, key_by: [user], max: price }}" if n % 8 == 0 else "map: bench.same" for n in range(48)],
    ),
    "parallelism 16": Case(BIDS, TOTALS, ", split_size: 16MiB", parallelism="16"),
    "read csv": Case(Data(bids(), extension="csv"), TOTALS),
    "read text": Case(
        Data(bids(), extension="csv"),
        ["flat_map: bench.split"],
        ", format: text",
        # Each of the two files has a header.
        fits=lambda read, written: written == read + 2,
    ),
    "read parquet": Case(Data(bids(), extension="parquet"), TOTALS),
    "one hot key": Case(Data(bids("'user-1'")), TOTALS),
    "a key for each record": Case(Data(bids("'user-' || i")), TOTALS),
    "non-ASCII text": Case(Data(bids("'пользователь-東京-' || hash(i) % 10000")), TOTALS, sink=WRITE.format("json")),
    "200 fields": Case(
        Data(bids(more=WIDE), 200_000), ["{ id: best, key_by: [user], max_by: price }"], sink=WRITE.format("json")
    ),
    "1 MB records": Case(
        Data(bids(more=", repeat('x', 1000000) || i AS url"), 1000),
        ["{ id: visits, key_by: [user], reduce: bench.add_visits }"],
    ),
    "nested lists": Case(
        Data(bids(more=NESTED)), ["{ id: best, key_by: [user], max_by: price }"], sink=WRITE.format("json")
    ),
    "10,000 files": Case(Data(bids(), records_a_file=1000), TOTALS),
}


def measure(names: list[str], binary: Path, scratch: Path, runs: int) -> dict[str, list[Run]]:
    """For each case, the runs on a few records, on a tenth of its input, and on all of it."""
    results: dict[str, list[Run]] = {name: [] for name in names}
    folder, job = scratch / "input", scratch / "shape.yaml"
    for data in dict.fromkeys(CASES[name].data for name in names):
        for records in [min(FEW, data.records // 100), data.records // 10, data.records]:
            data.write(folder, records)
            for name, case in ((name, CASES[name]) for name in names if CASES[name].data == data):
                job.write_text(case.job())
                weir = Weir(binary, scratch, parallelism=case.parallelism)
                own = [weir.run_file(job, folder) for _ in range(runs)]
                if not all(case.fits(records, run.records or 0) for run in own):
                    sys.exit(f"{name}: {records} records gave {[run.records for run in own]}")
                results[name].append(summed_up(own))
    return results


def growth_cells(few: Run, tenth: Run, whole: Run) -> list[str]:
    times = [f"{1000 * few.seconds:.0f} ms", f"{tenth.seconds:.2f} s", f"{whole.seconds:.2f} s"]
    return [*times, f"{whole.seconds / tenth.seconds:.1f}", f"{whole.peak_mb:.0f} MB"]


def main() -> None:
    parser = argument_parser("tests/bench/run --shapes", __doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="runs only the cases with one of these in their name")
    parser.add_argument("--runs", type=int, default=2, help="runs at each size, of which the best counts (default: 2)")
    args = parser.parse_args()
    names = [name for name in CASES if any(word in name for word in args.words or [""])]
    args.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
        results = measure(names, weir_binary(args.weir), Path(scratch), args.runs)
    rows = [row([name, f"{CASES[name].data.records:,}", *growth_cells(*runs)]) for name, runs in results.items()]
    print_table(["case", "records", "a few", "a tenth", "all", "all / a tenth", "peak"], rows)


if __name__ == "__main__":
    main()
