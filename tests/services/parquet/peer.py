"""Write and read Parquet with pyarrow and DuckDB, for tests/e2e/parquet. Paths start at the working folder."""

import base64
import json
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

MOMENT = datetime(2026, 3, 1, 10, 0, 0, 123000, tzinfo=UTC)
ID = UUID("00112233-4455-6677-8899-aabbccddeeff")


def write(path, columns, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)


def every_type():
    """A row of values, and a row of nulls."""
    values = {
        "flag": (pa.bool_(), True),
        "tiny": (pa.int8(), -128),
        "unsigned": (pa.uint32(), 2**32 - 1),
        "large": (pa.int64(), -(2**63)),
        "ratio": (pa.float32(), 0.5),
        "text": (pa.large_string(), "grüße"),
        "color": (pa.dictionary(pa.int8(), pa.string()), "red"),
        "raw": (pa.binary(2), b"\xff\x00"),
        "price": (pa.decimal128(38, 2), Decimal("-123456789012345678901234567890123456.05")),
        "day": (pa.date32(), date(1969, 12, 31)),
        "clock": (pa.time64("us"), time(0, 0, 1, 5)),
        "seconds": (pa.timestamp("s"), MOMENT.replace(microsecond=0)),
        "micros": (pa.timestamp("us", "Europe/Berlin"), MOMENT),
        "nanos": (pa.timestamp("ns"), MOMENT),
        "grid": (pa.list_(pa.list_(pa.int16())), [[1, None], [], None]),
        "homes": (pa.large_list(pa.struct({"city": pa.string(), "since": pa.date32()})), [{"city": "Oslo"}, None]),
        "scores": (pa.map_(pa.string(), pa.float64()), [("a", 1.5), ("b", None)]),
        "id": (pa.uuid(), ID.bytes),
        "any": (pa.json_(), '{"a":\n[1]}'),
        "nothing": (pa.null(), None),
    }
    return {name: pa.array([value, None], ty) for name, (ty, value) in values.items()}


def samples():
    for codec in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]:
        write(f"pyarrow/{codec}.parquet", every_type(), compression=codec)
    write(
        "pyarrow/plain.parquet", every_type(), use_dictionary=False, data_page_version="2.0", write_page_checksum=True
    )
    Path("duckdb").mkdir()
    duckdb.sql("COPY (FROM 'pyarrow/none.parquet') TO 'duckdb/1.parquet'")
    # In version 2, DuckDB writes a large UINTEGER in a way that pyarrow cannot read either.
    widened = "SELECT * REPLACE (unsigned::BIGINT AS unsigned) FROM 'pyarrow/none.parquet'"
    duckdb.sql(f"COPY ({widened}) TO 'duckdb/2.parquet' (COMPRESSION zstd, PARQUET_VERSION v2)")
    old = pa.array([MOMENT, datetime(9999, 12, 31, tzinfo=UTC)], pa.timestamp("us"))
    write("int96.parquet", {"at": old, "all": [[MOMENT], None]}, use_deprecated_int96_timestamps=True)
    duckdb.sql("COPY (SELECT 1 AS n, INTERVAL 1 MONTH AS span) TO 'interval.parquet'")
    fine = {
        "n": [1, 2, 3, 4],
        "at": pa.array([1000, -1, 2000, 3000], pa.timestamp("us")),
        "counts": pa.array([[], [1], [2, 3], [4, 2**63]], pa.list_(pa.uint64())),
        "price": [Decimal("1.00"), Decimal("2.00"), Decimal("2.50"), None],
    }
    write("fine.parquet", fine)
    write("growing/1.parquet", {"n": pa.array([1], pa.int32()), "note": pa.array([None], pa.null())})
    write("growing/2.parquet", {"note": ["new"], "N": [2**40], "more": [{"a": 1}]})
    write("growing/3.parquet", {})
    write("cased/1.parquet", {"a": [1], "A": [2]})
    write("cased/2.parquet", {"a": [3]})
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), "twice.parquet")
    for unit, clock in [("ms", pa.time32), ("us", pa.time64)]:
        write(
            f"units/{unit}.parquet", {"at": pa.array([MOMENT], pa.timestamp(unit)), "clock": pa.array([1], clock(unit))}
        )
    write("moved/1.parquet", {"n": [1], "shop": pa.array([7], pa.int32())})
    write("moved/shop=8/2.parquet", {"n": [2]})
    duckdb.sql("COPY (SELECT repeat('x', 50000 + n % 2) AS text FROM range(3000) AS _(n)) TO 'long.parquet'")
    write("clash/1.parquet", {"n": [1]})
    write("clash/2.parquet", {"n": ["2"]})
    table = pa.table({"n": [1, 2, 3], "year": [2025, 2026, None], "place": ["a/b c", "é=", "x"]})
    pq.write_to_dataset(table, "hive", partition_cols=["year", "place"])


def numbers(path, count, group):
    values = range(1, int(count) + 1)
    write(path, {"value": values, "text": [f"number {n}" for n in values]}, row_group_size=int(group))


def show(records):
    def plain(value):
        is_time = isinstance(value, datetime)
        return value.astimezone(UTC).isoformat() if is_time else base64.b64encode(value).decode()

    print(*(json.dumps(record, default=plain) for record in records), sep="\n")


def with_pyarrow(folder):
    show(pq.read_table(folder).to_pylist())


def with_duckdb(query):
    found = duckdb.sql(query)
    show(dict(zip(found.columns, row, strict=True)) for row in found.fetchall())


if __name__ == "__main__":
    duckdb.sql("SET autoinstall_known_extensions = false")
    commands = {"samples": samples, "numbers": numbers, "pyarrow": with_pyarrow, "duckdb": with_duckdb}
    commands[sys.argv[1]](*sys.argv[2:])
