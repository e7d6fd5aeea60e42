"""Time writing records through each connector and reading them back, at three sizes. Weir runs alone."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import on_kafka
from engines import HERE, SERVICES, Run, Weir, argument_parser, end_cleanly_on_signals, free_port, weir_binary
from main import print_table, row
from nodes import running_node
from shapes import FEW, MANY, growth_cells

PINGS = "map: { function: bench.to_ping, config: { count: 10000 } }"
SCHEMA = "schema: { user: string, tick: int64, n: int64 }"
PULSAR_PORTS = 7

# For a new name and a number of records: the options of a sink, and the first steps of a job that reads them back.
Place = Callable[[str, int], tuple[str, list[str]]]
# It is given the folder of the tests' tools, and an empty one.
Connector = Callable[[Path, Path], AbstractContextManager[Place]]


def files_under(url: str | Path) -> Place:
    return lambda name, _: (
        f"type: file, path: '{url}/{name}'",
        [f"source: {{ type: file, path: '{url}/{name}', {SCHEMA} }}"],
    )


@contextmanager
def files(tools: Path, scratch: Path) -> Iterator[Place]:
    yield files_under(scratch)


@contextmanager
def functions(tools: Path, scratch: Path) -> Iterator[Place]:
    source = "{{ parallelism: 1, source: {{ type: function, function: bench.count_up, config: {{ count: {} }} }} }}"
    yield lambda _, records: ("type: function, function: bench.swallow", [source.format(records), PINGS])


@contextmanager
def sockets(tools: Path, scratch: Path) -> Iterator[Place]:
    def store_and_return(listener: socket.socket) -> None:
        with listener, tempfile.TemporaryFile(dir=scratch) as stored:
            with listener.accept()[0] as sink:
                shutil.copyfileobj(sink.makefile("rb"), stored)
            stored.seek(0)
            with listener.accept()[0] as source:
                source.sendfile(stored)

    def place(name: str, records: int) -> tuple[str, list[str]]:
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=store_and_return, args=[listener], daemon=True).start()
        options = f"type: socket, address: '127.0.0.1:{listener.getsockname()[1]}', format: json"
        return options, [f"source: {{ {options}, {SCHEMA} }}"]

    yield place


@contextmanager
def s3(tools: Path, scratch: Path) -> Iterator[Place]:
    address, key = f"127.0.0.1:{free_port()}", os.urandom(8).hex()
    os.environ |= {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": key}
    settings = {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": key, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    serve = [str(tools / "minio/bin/minio"), "server", "--quiet", "--certs-dir=certs", f"--address={address}", "data"]
    create = ["curl", "--silent", "--fail", "--noproxy", "*", "--retry", "10", "--retry-all-errors", "--request", "PUT"]
    create += ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{key}:{key}", f"http://{address}/bench"]
    with subprocess.Popen(serve, cwd=scratch, env=os.environ | settings, stdout=sys.stderr) as server:
        try:
            subprocess.run([*create, "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"], check=True)
            yield files_under("s3://bench")
        finally:
            server.kill()


@contextmanager
def first_line_of(command: list[str | Path], folder: Path) -> Iterator[str]:
    """Of a service that ends when its input closes."""
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as service:
        yield next(iter(service.stdout or [])).strip()


@contextmanager
def hdfs(tools: Path, scratch: Path) -> Iterator[Place]:
    java = ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-cp", f"{max(tools.glob('hadoop-*/lib'))}/*"]
    with first_line_of([*java, SERVICES / "hdfs" / "Hdfs.java"], scratch) as url:
        yield files_under(url)


def topics(broker: on_kafka.Broker, encoding: str) -> Place:
    def place(name: str, records: int) -> tuple[str, list[str]]:
        broker.create(name)
        options = f"type: kafka, brokers: '{broker.address}', {encoding}"
        source = f"source: {{ {options}, topics: {name}, start: earliest, end: latest, {SCHEMA} }}"
        return f"{options}, topic: {name}, key: user", [source]

    return place


@contextmanager
def kafka(tools: Path, scratch: Path) -> Iterator[Place]:
    with on_kafka.running_broker(tools, scratch) as broker:
        yield topics(broker, "format: json")


@contextmanager
def avro(tools: Path, scratch: Path) -> Iterator[Place]:
    with on_kafka.running_broker(tools, scratch) as broker:
        peer: list[str | Path] = [sys.executable, SERVICES / "avro" / "peer.py", broker.address]
        with first_line_of([*peer, tools / "kafka-certificates" / "broker.p12"], scratch) as registries:
            yield topics(broker, f"format: avro, registry: '{json.loads(registries)['http']}'")


@contextmanager
def pulsar(tools: Path, scratch: Path) -> Iterator[Place]:
    port = free_port(PULSAR_PORTS)
    with running_node("pulsar", scratch, port, "1") as node:
        options = f"type: pulsar, url: 'pulsar://127.0.0.1:{port}', token: {node.ask(do='token', role='weir')}"

        def place(name: str, records: int) -> tuple[str, list[str]]:
            node.ask(do="create", topic=name, partitions=on_kafka.PARTITIONS, subscription="job")
            source = f"source: {{ {options}, topics: {name}, subscription: job, end: latest, {SCHEMA} }}"
            return f"{options}, topic: {name}, key: user", [source]

        yield place


CONNECTORS: dict[str, Connector] = {
    it.__name__: it for it in [files, functions, sockets, s3, hdfs, kafka, avro, pulsar]
}


def there_and_back(weir: Weir, place: Place, name: str, records: int) -> list[Run]:
    sink, reading = place(name, records)
    writing = [f"{{ parallelism: 2, source: {{ type: sequence, to: {records - 1} }} }}", PINGS]
    reading = [*reading, "{ id: counts, key_by: [user], reduce: bench.add_pings }"]
    runs, job = [], weir.scratch / "connector.yaml"
    for steps, last in [(writing, sink), (reading, "type: discard")]:
        listed = "".join(f"- {step}\n" for step in [*steps, f"{{ id: out, sink: {{ {last} }} }}"])
        job.write_text(f'modules: {{ bench: "${{FUNCTIONS}}" }}\nsteps:\n{listed}')
        runs.append(weir.run_file(job, ""))
        if runs[-1].records != records:
            sys.exit(f"{records} records gave {runs[-1].records} in this job:\n{listed}")
    return runs


def main() -> None:
    parser = argument_parser("tests/bench/run --connectors", __doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(CONNECTORS)} (default: all)")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in CONNECTORS]:
        parser.error(f"no connector is named {unknown[0]}; there are {', '.join(CONNECTORS)}")
    end_cleanly_on_signals()
    subprocess.run([HERE.parent / "setup"], check=True)
    args.cache.mkdir(parents=True, exist_ok=True)
    binary, rows = weir_binary(args.weir), []
    for name in args.names or CONNECTORS:
        with tempfile.TemporaryDirectory(dir=args.cache) as folder:
            weir = Weir(binary, Path(folder))
            with CONNECTORS[name](args.cache.parent, weir.scratch) as place:
                there_and_back(weir, place, "warm-up", MANY // 10)
                runs = [there_and_back(weir, place, f"size-{size}", size) for size in [FEW, MANY // 10, MANY]]
        for verb, own in zip(["write", "read"], zip(*runs, strict=True), strict=True):
            rows.append(row([f"{name}, {verb}", *growth_cells(*own)]))
            print(rows[-1], file=sys.stderr)
    print_table(["connector", "a thousand", "a million", "10 million", "growth", "peak"], rows)


if __name__ == "__main__":
    main()
