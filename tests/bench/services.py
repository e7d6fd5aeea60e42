"""Measure Weir from Kafka to Kafka beside Flink, and into each database beside that database's own bulk load."""

import argparse
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import on_kafka
import on_sql
from engines import HERE, Flink, Weir, argument_parser, end_cleanly_on_signals, weir_binary
from workloads import BID_ROWS, BIDS

NAMES = ["kafka", *on_sql.DATABASES]


def hold(*commands: str) -> None:
    print(*commands, sep="\n", flush=True)
    print("the service stays up until you interrupt this", file=sys.stderr)
    signal.pause()


def measure_kafka(args: argparse.Namespace, weir: Weir, scratch: Path) -> None:
    data = BIDS.provide(args.cache, args.scale)
    with on_kafka.loaded_broker(args.cache.parent, scratch, data) as broker:
        if args.hold:
            broker.create("totals")
            hold(weir.command("kafka", INPUT=on_kafka.INPUT_TOPIC, BROKERS=broker.address, TOPIC="totals"))
        engines = on_kafka.contenders(broker, weir, None if args.no_flink else Flink(scratch))
        on_kafka.warm_up(broker, engines["Weir"])
        results = on_kafka.compare(broker, engines, on_kafka.Checker(data, scratch), args.runs)
    on_kafka.report(results, BIDS.lines_at(args.scale))


def measure_database(name: str, args: argparse.Namespace, weir: Weir, scratch: Path) -> None:
    rows, few_rows = (on_sql.Rows.of(BID_ROWS.provide(args.cache, args.scale * share)) for share in [1, 0.1])
    with on_sql.running(on_sql.DATABASES[name], scratch) as database:
        if args.hold:
            hold(database.renewal(), weir.command("insert", INPUT=str(rows.file), URL=database.url))
        loads = on_sql.loads(database, weir, rows, few_rows)
        results = on_sql.compare(name, database, loads, args.runs)
    on_sql.report(name, loads, results)


def options() -> argparse.Namespace:
    parser = argument_parser("tests/bench/run --services", __doc__)
    parser.add_argument("names", nargs="*", metavar="SERVICE", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--no-flink", action="store_true", help="leave Flink out")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full input to use (default: 1)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (default: 3)")
    parser.add_argument("--hold", action="store_true", help="only keep one service up, and print Weir's command for it")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"no service is named {unknown[0]}; there are {', '.join(NAMES)}")
    if args.runs < 1 or args.scale <= 0:
        parser.error("--runs and --scale must be above 0")
    if args.hold and len(args.names) != 1:
        parser.error("--hold needs the name of one service")
    return args


def main() -> None:
    args = options()
    end_cleanly_on_signals()
    subprocess.run([HERE.parent / "setup"], check=True)
    binary = weir_binary(args.weir)
    args.cache.mkdir(parents=True, exist_ok=True)
    for name in args.names or NAMES:
        with tempfile.TemporaryDirectory(dir=args.cache) as folder:
            scratch = Path(folder)
            weir = Weir(binary, scratch)
            if name == "kafka":
                measure_kafka(args, weir, scratch)
            else:
                measure_database(name, args, weir, scratch)


if __name__ == "__main__":
    main()
