"""The workloads, and what each must give, as SQL over the same input.

To add one: an entry in `WORKLOADS`, a job in `jobs/` whose sink has the id `out`, and a case in `flink/Baseline.java`.
Its result must not depend on how the records of the input's two files interleave.
"""

import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Input:
    kind: str
    lines: int

    def lines_at(self, scale: float) -> int:
        return max(2, round(self.lines * scale))

    def provide(self, cache: Path, scale: float) -> Path:
        """The folder that holds it, generated on first use."""
        lines = self.lines_at(scale)
        folder = cache / f"{self.kind}-{lines}"
        if not folder.exists():
            print(f"generating {folder}", file=sys.stderr)
            partial = folder.with_suffix(".partial")
            generator = Path(__file__).with_name("generate.py")
            subprocess.run([sys.executable, generator, self.kind, str(lines), partial], check=True)
            partial.rename(folder)
        return folder


@dataclass(frozen=True)
class Workload:
    """Two queries that must give the same rows, in any order."""

    input: Input
    # Of the table `input`.
    expected: str
    # Of the table `output`. A job that discards its output is checked by a run that writes it as CSV.
    observed: str = "FROM output"


def last_totals(key: str, *totals: str) -> str:
    """For each key, how many results it had and the last of them."""
    numbered = "SELECT *, row_number() OVER () AS place FROM output"
    last = ", ".join(f"arg_max({total}, place)" for total in totals)
    return f"SELECT {key}, count(*), {last} FROM ({numbered}) GROUP BY {key}"


def sliding(size: int, slide: int) -> str:
    return f"""
        SELECT user, sum(price), max(ts), start, start + {size}
        FROM (SELECT *, (ts // {slide} - back) * {slide} AS start FROM input, range({size // slide}) AS _(back))
        GROUP BY user, start"""


SESSIONS = """
    WITH gaps AS (SELECT *, ts - lag(ts) OVER (PARTITION BY user ORDER BY ts) AS gap FROM input),
    numbered AS (SELECT *, count(*) FILTER (gap > 1000) OVER (PARTITION BY user ORDER BY ts) AS session FROM gaps)
    SELECT user, sum(price), max(ts), min(ts), max(ts) + 1000 FROM numbered GROUP BY user, session"""

# The two seconds that a partner can be in make the join one of equal values, which spares DuckDB most pairs of a user.
RAISES = """
    WITH earlier AS (SELECT *, ts // 1000 + unnest([0, 1]) AS second FROM input WHERE filename LIKE '%-0.jsonl'),
    later AS (SELECT *, ts // 1000 AS second FROM input WHERE filename LIKE '%-1.jsonl')
    SELECT user, later.price - earlier.price FROM earlier JOIN later USING (user, second)
    WHERE later.ts - earlier.ts BETWEEN 0 AND 1000"""

WINDOWS = "SELECT user, price, epoch_ms(ts), epoch_ms(window_start), epoch_ms(window_end) FROM output"
EUROS = "price * 908 // 1000"

WORDS = Input("words", 5_000_000)
BIDS = Input("bids", 10_000_000)
MANY_USERS = Input("many-users", 10_000_000)
TWO_STREAMS = Input("two-streams", 10_000_000)
BID_ROWS = Input("bid-rows", 2_000_000)

WORKLOADS = {
    "wordcount": Workload(
        WORDS,
        "SELECT word, count(*), count(*) FROM (SELECT unnest(split(line, ' ')) AS word FROM input) GROUP BY word",
        last_totals("word", "n"),
    ),
    "keyed": Workload(
        BIDS, f"SELECT user, count(*), sum({EUROS}) FROM input GROUP BY user", last_totals("user", "eur")
    ),
    "etl": Workload(BIDS, f"SELECT user, {EUROS} FROM input WHERE price % 4 != 0"),
    "tumbling": Workload(BIDS, sliding(10_000, 10_000), WINDOWS),
    "sliding": Workload(BIDS, sliding(60_000, 5000), WINDOWS),
    "session": Workload(BIDS, SESSIONS, WINDOWS),
    "join": Workload(TWO_STREAMS, RAISES),
    "process": Workload(
        BIDS,
        "SELECT user, count(*), sum(price), max(ts) FROM input GROUP BY user, ts // 10000",
        "SELECT user, bids, total, epoch_ms(latest) FROM output",
    ),
    "spill": Workload(
        MANY_USERS,
        "SELECT user, count(*), sum(price), max(url) FROM input GROUP BY user",
        last_totals("user", "price", "url"),
    ),
}

# `keyed` between topics is checked by what Topics.java read: a line for each key.
CHECKS = WORKLOADS | {
    "kafka": replace(WORKLOADS["keyed"], observed="SELECT key, messages, value.eur FROM output WHERE key = value.user")
}
