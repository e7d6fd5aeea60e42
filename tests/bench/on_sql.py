"""One CSV file into an empty table with a primary key, by Weir's `sql` sink and by the database's own bulk load."""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engines import SERVICES, Run, Weir, free_port, measure
from main import print_table, row

LAUNCHER = SERVICES / "database"
START_SECONDS = 60
BULK_LOAD = "bulk load"
TABLE = (
    "DROP TABLE IF EXISTS bids; CREATE TABLE bids (id bigint PRIMARY KEY, auction bigint, bidder varchar(32),"
    " price bigint, channel varchar(16), url varchar(128), ts {time_type})"
)
LINE = "concat_ws(',', id, auction, bidder, price, channel, url, {time_text})"


@dataclass(frozen=True)
class Dialect:
    # As the launcher and as a URL name it.
    kind: str
    scheme: str
    server_options: list[str]
    # The client's arguments before the SQL.
    client_options: list[str]
    renewal: str
    bulk_load: str
    # A row's part of `Rows.checksum`.
    checksum: str


DATABASES = {
    "postgres": Dialect(
        kind="postgres",
        scheme="postgres",
        server_options=[],
        client_options=["--command"],
        # So that no run pays for writing out the pages of the one before.
        renewal=TABLE.format(time_type="timestamp(3)") + "; CHECKPOINT",
        bulk_load=r"\copy bids FROM '{file}' (FORMAT csv, HEADER)",
        checksum=f"('x' || left(md5({LINE}), 8))::bit(32)::bigint".format(
            time_text="""to_char(ts, 'YYYY-MM-DD"T"HH24:MI:SS.US')"""
        ),
    ),
    "mysql": Dialect(
        kind="mariadb",
        scheme="mysql",
        # MariaDB's default, of which the tests make do with less.
        server_options=["--innodb-log-file-size=96M"],
        client_options=["--local-infile", "--execute"],
        renewal=TABLE.format(time_type="datetime(3)"),
        bulk_load="LOAD DATA LOCAL INFILE '{file}' INTO TABLE bids FIELDS TERMINATED BY ',' IGNORE 1 LINES",
        checksum=f"cast(conv(left(md5({LINE}), 8), 16, 10) AS unsigned)".format(
            time_text="date_format(ts, '%Y-%m-%dT%H:%i:%s.%f')"
        ),
    ),
}


@dataclass(frozen=True)
class Rows:
    file: Path
    count: int
    # The sum of the first 32 bits of each line's MD5.
    checksum: int

    @staticmethod
    def of(folder: Path) -> "Rows":
        (file,) = folder.iterdir()
        count = checksum = 0
        with file.open("rb") as lines:
            next(lines)
            for line in lines:
                count += 1
                checksum += int.from_bytes(hashlib.md5(line.rstrip()).digest()[:4])
        return Rows(file, count, checksum)


@dataclass(frozen=True)
class Database:
    dialect: Dialect
    port: int

    @property
    def url(self) -> str:
        return f"{self.dialect.scheme}://weir:open-sesame@127.0.0.1:{self.port}/weir"

    def client(self, sql: str) -> list[str]:
        return [str(LAUNCHER), "client", self.dialect.kind, str(self.port), "weir", *self.dialect.client_options, sql]

    def renewal(self) -> str:
        """What to type in a shell for an empty table."""
        return shlex.join(self.client(self.dialect.renewal))

    def bulk_load(self, file: Path) -> Run:
        os.sync()
        return measure(self.client(self.dialect.bulk_load.format(file=file)))[0]

    def count_and_checksum(self) -> list[int]:
        query = f"SELECT count(*), coalesce(sum({self.dialect.checksum}), 0) FROM bids"
        return [int(number) for number in subprocess.check_output(self.client(query)).split()]


@contextmanager
def running(dialect: Dialect, scratch: Path) -> Iterator[Database]:
    database = Database(dialect, free_port())
    log = scratch / "database.log"
    # Not in `scratch`, which PostgreSQL's user may not enter, nor in /tmp, which may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, log.open("w") as output:
        command = [str(LAUNCHER), "serve", dialect.kind, folder, str(database.port), *dialect.server_options]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as server:
            try:
                deadline = time.monotonic() + START_SECONDS
                while subprocess.run(database.client("SELECT 1"), capture_output=True, check=False).returncode != 0:
                    if server.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"{dialect.kind} did not start:\n{log.read_text()}")
                    time.sleep(0.1)
                yield database
            finally:
                server.terminate()


@dataclass(frozen=True)
class Load:
    rows: Rows
    run: Callable[[Path], Run]


def loads(database: Database, weir: Weir, rows: Rows, few_rows: Rows) -> dict[str, Load]:
    """A user's statement runs once for each row, so it gets the few."""
    jobs = {"insert": rows, "upsert": rows, "statement": few_rows}
    ours = {f"Weir, {job}": Load(own, partial(weir.run, job, URL=database.url)) for job, own in jobs.items()}
    return {BULK_LOAD: Load(rows, database.bulk_load)} | ours


def compare(service: str, database: Database, contenders: dict[str, Load], runs: int) -> dict[str, list[Run]]:
    results: dict[str, list[Run]] = {name: [] for name in contenders}
    for number in range(1, runs + 1):
        for name, load in contenders.items():
            measure(database.client(database.dialect.renewal))
            results[name].append(load.run(load.rows.file))
            print(f"{service}, run {number}: {name} {results[name][-1].seconds:.2f} s", file=sys.stderr)
            if (found := database.count_and_checksum()) != (right := [load.rows.count, load.rows.checksum]):
                sys.exit(f"{service}: {name} left the count and checksum {found}, where {right} are right")
    return results


def report(service: str, contenders: dict[str, Load], results: dict[str, list[Run]]) -> None:
    """Each time is the least of the runs, and a peak the worst."""
    rates = {name: contenders[name].rows.count / min(run.seconds for run in own) for name, own in results.items()}
    rows = []
    for name, own in results.items():
        count = contenders[name].rows.count
        cells = [
            name,
            f"{count:,}",
            f"{rates[name]:,.0f}",
            f"{rates[name] / rates[BULK_LOAD]:.0%}",
            f"{min(run.cpu_seconds for run in own) / count * 1e6:.2f} µs",
            # A child's peak starts at this process's, which is more than a database's client needs.
            "" if name == BULK_LOAD else f"{max(run.peak_mb for run in own):.0f} MB",
        ]
        rows.append(row(cells))
    print_table([service, "rows", "rows a second", "of bulk load", "client's CPU a row", "client's peak"], rows)
