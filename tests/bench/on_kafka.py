"""The `keyed` workload from one topic to another, exactly once, on Weir and on Flink with the same broker."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engines import HERE, Flink, Run, Weir, cpu_seconds, free_port
from main import checked_count, print_table, row
from nodes import Node, running_node

PARTITIONS = 4
INPUT_TOPIC = "bids"
# Those of Kafka's own start script.
JAVA_OPTIONS = "-Xms1g -Xmx1g -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35"
SETTINGS = [
    # Kafka's defaults, where the tests' settings would keep the broker busier.
    "transaction.abort.timed.out.transaction.cleanup.interval.ms=10000",
    "broker.heartbeat.interval.ms=2000",
    "log.index.size.max.bytes=10485760",
    # A deleted topic's files go at once, and not during a later run.
    "log.segment.delete.delay.ms=0",
]
BROKER_PORTS = 5
# A new broker spends more time compiling its own code than serving, and would slow whoever comes first.
WARM_UPS = 2


@dataclass(frozen=True)
class Broker:
    node: Node
    address: str
    jars: Path

    def create(self, topic: str) -> None:
        self.node.ask(do="create", topic=topic, partitions=PARTITIONS)

    def delete(self, topic: str) -> None:
        self.node.ask(do="delete", topic=topic)

    def client(self, *arguments: str | Path) -> str:
        """What Topics.java prints."""
        java = ["java", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{self.jars}/*"]
        return subprocess.check_output([*java, HERE / "Topics.java", self.address, *arguments], text=True)


@contextmanager
def running_broker(tools: Path, scratch: Path) -> Iterator[Broker]:
    port = free_port(BROKER_PORTS)
    with running_node("kafka", scratch, port, *SETTINGS, KAFKA_JAVA_OPTIONS=JAVA_OPTIONS) as node:
        yield Broker(node, f"127.0.0.1:{port}", max(tools.glob("kafka-*/lib")))


@contextmanager
def loaded_broker(tools: Path, scratch: Path, data: Path) -> Iterator[Broker]:
    with running_broker(tools, scratch) as broker:
        print("kafka: filling the topic", file=sys.stderr)
        broker.create(INPUT_TOPIC)
        broker.client("fill", INPUT_TOPIC, *sorted(data.iterdir()))
        yield broker


class Checker:
    """DuckDB checks the first output. The others must equal that, which is quicker to tell."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.data = data
        self.folder = scratch / "totals"
        self.right: dict[str, object] | None = None

    def check(self, name: str, lines: str) -> None:
        totals = {total["key"]: total for total in map(json.loads, lines.splitlines())}
        if self.right is None:
            self.folder.mkdir()
            (self.folder / "part-0.jsonl").write_text(lines)
            checked_count("kafka", self.data, self.folder)
            self.right = totals
        elif totals != self.right:
            sys.exit(f"kafka: the output of {name} differs from DuckDB's")


@dataclass(frozen=True)
class Result:
    run: Run
    broker_cpu_seconds: float


# Runs the job into this topic.
Contender = Callable[[str], Run]


def contenders(broker: Broker, weir: Weir, flink: Flink | None) -> dict[str, Contender]:
    all_of_them: dict[str, Contender] = {
        "Weir": lambda topic: weir.run("kafka", INPUT_TOPIC, BROKERS=broker.address, TOPIC=topic)
    }
    if flink:
        for settings in ["default", "tuned"]:
            all_of_them[f"Flink, {settings}"] = partial(flink.run_on_kafka, settings, broker.address, INPUT_TOPIC)
    return all_of_them


def warm_up(broker: Broker, run_into: Contender) -> None:
    print("kafka: warming the broker up", file=sys.stderr)
    for topic in (f"warm-up-{number}" for number in range(WARM_UPS)):
        broker.create(topic)
        run_into(topic)
        broker.delete(topic)


def compare(broker: Broker, engines: dict[str, Contender], checker: Checker, runs: int) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {name: [] for name in engines}
    for number in range(1, runs + 1):
        for place, (name, run_into) in enumerate(engines.items()):
            topic = f"totals-{number}-{place}"
            broker.create(topic)
            before = cpu_seconds(broker.node.pid)
            run = run_into(topic)
            results[name].append(Result(run, cpu_seconds(broker.node.pid) - before))
            print(f"kafka, run {number}: {name} {run.seconds:.2f} s, CPU {run.cpu_seconds:.2f} s", file=sys.stderr)
            checker.check(name, broker.client("read", topic))
            broker.delete(topic)
    return results


def report(results: dict[str, list[Result]], records: int) -> None:
    """Each time is the least of the runs, and a peak the worst."""
    seconds = {name: min(result.run.seconds for result in own) for name, own in results.items()}
    cpu = {name: min(result.run.cpu_seconds for result in own) for name, own in results.items()}
    rows = []
    for name, own in results.items():
        start_up = min(result.run.start_up_cpu_seconds for result in own)
        cells = [
            name,
            f"{seconds[name]:.2f} s",
            f"{records / seconds[name]:,.0f}",
            f"{cpu[name] / records * 1e6:.2f} µs",
            f"{start_up:.1f} s" if start_up else "",
            f"{min(result.broker_cpu_seconds for result in own):.1f} s",
            f"{max(result.run.peak_mb for result in own):.0f} MB",
        ]
        rows.append(row(cells))
    print_table(["kafka", "time", "records a second", "CPU a record", "CPU left out", "broker's CPU", "peak"], rows)
    ours, *others = results
    for name in others:
        print(
            f"beside {name}: {ours} has {seconds[name] / seconds[ours]:.1f} times the rate,",
            f"and {cpu[ours] / cpu[name]:.0%} of the CPU time a record",
        )
    print()
