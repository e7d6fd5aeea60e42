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
    # Of the table `input`, or of one for each of its folders.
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


def sessions(table: str, key: str, gap: int, results: str) -> str:
    by_time = f"OVER (PARTITION BY {key} ORDER BY ts)"
    return f"""
        WITH gaps AS (SELECT *, ts - lag(ts) {by_time} AS gap FROM {table}),
        numbered AS (SELECT *, count(*) FILTER (gap > {gap}) {by_time} AS session FROM gaps)
        SELECT {key}, {results}, min(ts), max(ts) + {gap} FROM numbered GROUP BY {key}, session"""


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
EVENTS = Input("nexmark", 10_000_000)
BID_ROWS = Input("bid-rows", 2_000_000)

# Their jobs are examples, and their twins are in `flink/Nexmark.java`.
NEXMARK = {
    "q0": Workload(EVENTS, "SELECT auction, bidder, price, ts, extra FROM bids"),
    "q1": Workload(EVENTS, f"SELECT auction, bidder, {EUROS}, ts, extra FROM bids"),
    "q2": Workload(EVENTS, "SELECT auction, price FROM bids WHERE auction % 123 = 0"),
    "q3": Workload(
        EVENTS,
        """SELECT name, city, state, auctions.id FROM auctions JOIN persons ON seller = persons.id
        WHERE category = 10 AND state IN ('OR', 'ID', 'CA')""",
    ),
    "q4": Workload(
        EVENTS,
        """SELECT category, count(*), sum(price) // count(*) FROM (
            SELECT category, max(price) AS price FROM auctions JOIN bids ON id = auction
            WHERE bids.ts BETWEEN auctions.ts AND expires GROUP BY id, category
        ) GROUP BY category""",
        last_totals("category", "price"),
    ),
    "q5": Workload(
        EVENTS,
        """SELECT auction, count(*) AS n, (ts // 2000 + ahead) * 2000 AS ending FROM bids, range(1, 6) AS _(ahead)
        GROUP BY auction, ending QUALIFY n = max(n) OVER (PARTITION BY ending)""",
        "SELECT auction, bids, epoch_ms(window_end) FROM output",
    ),
    "q7": Workload(
        EVENTS,
        """SELECT auction, bidder, price, ts, extra FROM bids
        QUALIFY row_number() OVER (PARTITION BY ts // 10000 ORDER BY price DESC, ts, bidder, auction) = 1""",
    ),
    "q8": Workload(
        EVENTS,
        """SELECT id, name, ts // 10000 * 10000 FROM persons
        SEMI JOIN auctions ON seller = persons.id AND auctions.ts // 10000 = persons.ts // 10000""",
        "SELECT id, name, epoch_ms(window_start) FROM output",
    ),
    "q11": Workload(
        EVENTS,
        sessions("bids", "bidder", 10_000, "count(*)"),
        "SELECT bidder, bids, epoch_ms(window_start), epoch_ms(window_end) FROM output",
    ),
}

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
    "session": Workload(BIDS, sessions("input", "user", 1000, "sum(price), max(ts)"), WINDOWS),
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
    **NEXMARK,
}

# `keyed` between topics is checked by what Topics.java read: a line for each key.
CHECKS = WORKLOADS | {
    "kafka": replace(WORKLOADS["keyed"], observed="SELECT key, messages, value.eur FROM output WHERE key = value.user")
}
