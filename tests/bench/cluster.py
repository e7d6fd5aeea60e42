"""Measure a job on two workers beside one, how long a swap pauses it there, and how long a worker's death does."""

import argparse
import itertools
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engines import FUNCTIONS, HERE, PARALLELISM, build_weir
from server import COUNTING, TOKEN, Reader, Server, report, serving
from workloads import WORKLOADS

SHARED = "\ncheckpoint: { url: checkpoints }\n"
KEYS = 1_000_000


class Workers:
    """Those of one server, on loopback. Each one's folder is used again, so that it compiles a module once."""

    def __init__(self, binary: Path, server: Server, scratch: Path) -> None:
        self.binary, self.server, self.scratch = binary, server, scratch
        self.running: dict[str, tuple[int, subprocess.Popen[str]]] = {}

    def add(self, slots: int) -> None:
        number = next(free for free in itertools.count() if free not in {own for own, _ in self.running.values()})
        command: list[str | Path] = [self.binary, "worker", "--join", self.server.url, "--slots", str(slots)]
        command += ["--data-dir", self.scratch / f"worker-{number}"]
        process = subprocess.Popen(command, env={"WEIR_TOKEN": TOKEN}, stderr=subprocess.PIPE, text=True)
        joined = next(line for line in process.stderr or [] if line.startswith("joined as "))
        self.running[joined.split()[2].rstrip(",")] = (number, process)

    def kill_a_busy_one(self) -> None:
        busy = next(worker["name"] for worker in self.server.call("GET", "/v1/workers") if worker["jobs"])
        _, process = self.running.pop(busy)
        process.kill()
        process.communicate()

    @contextmanager
    def of(self, *slots: int) -> Iterator[None]:
        try:
            for own in slots:
                self.add(own)
            yield
        finally:
            while self.running:
                _, process = self.running.popitem()[1]
                process.terminate()
                process.communicate()


def seconds_for(server: Server, workload: str, data: Path) -> float:
    text = (HERE / "jobs" / f"{workload}.yaml").read_text() + SHARED + f"parallelism: {PARALLELISM}"
    start = time.perf_counter()
    job = server.call(
        "POST", "/v1/jobs", json.dumps({"job": text, "vars": {"FUNCTIONS": "bench", "INPUT": str(data)}}).encode()
    )
    while job["state"] != "finished":
        if job["state"] == "failed":
            raise SystemExit(job["error"])
        time.sleep(0.02)
        job = server.call("GET", f"/v1/jobs/{job['name']}")
    seconds = time.perf_counter() - start
    server.call("DELETE", f"/v1/jobs/{job['name']}")
    return seconds


def rates(workers: Workers, workload: str, data: Path, runs: int) -> None:
    times: dict[tuple[int, ...], list[float]] = {(2,): [], (1, 1): []}
    for _, (slots, own) in itertools.product(range(runs), times.items()):
        with workers.of(*slots):
            own.append(seconds_for(workers.server, workload, data))
    one, two = (min(own) for own in times.values())
    print(
        f"{workload}: {one:.2f} s on one worker, {two:.2f} s on two, which is {one / two:.0%} of the rate", flush=True
    )


def pauses(workers: Workers, runs: int) -> None:
    server, reader, versions = workers.server, Reader(), itertools.cycle([2, 1])
    text = COUNTING.format(parallelism=PARALLELISM, keys=KEYS, port=reader.port).replace(
        "- sink:", "- parallelism: 1\n  sink:"
    )

    def swap() -> None:
        server.call("POST", "/v1/jobs/counting/swap", f'{{"modules": {{"bench": "bench@{next(versions)}"}}}}'.encode())

    def kill() -> None:
        restarts = server.call("GET", "/v1/jobs/counting")["restarts"]
        workers.kill_a_busy_one()
        while (job := server.call("GET", "/v1/jobs/counting"))["restarts"] == restarts or job["state"] != "running":
            time.sleep(0.05)

    with workers.of(1, 1, 1):
        server.call("POST", "/v1/jobs", (text + SHARED).encode())
        reader.wait_for_every_key()
        report("a swap across two workers", [reader.pause_ms(swap) for _ in range(2 * runs)])
        deaths = []
        for _ in range(runs):
            deaths.append(reader.pause_ms(kill))
            workers.add(1)
        report("a worker's death", deaths)
        server.call("DELETE", "/v1/jobs/counting")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run --cluster", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each measurement (default: 5)")
    parser.add_argument("--weir", type=Path, help="measure this binary, and build none")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    binary = args.weir.resolve() if args.weir else build_weir()
    built = subprocess.run([binary, "build", FUNCTIONS], check=True, capture_output=True, text=True)
    module = Path(built.stdout.strip()).read_bytes()
    args.cache.mkdir(parents=True, exist_ok=True)
    inputs = {name: WORKLOADS[name].input.provide(args.cache, 1) for name in ["keyed", "wordcount"]}
    with tempfile.TemporaryDirectory(dir=args.cache) as folder:
        scratch = Path(folder)
        allowed = [f"--allow-path={path}" for path in [scratch, *inputs.values()]]
        with serving(binary, scratch / "server", module, "--slots=0", *allowed) as server:
            workers = Workers(binary, server, scratch)
            for name, data in inputs.items():
                rates(workers, name, data, args.runs)
            pauses(workers, args.runs)


if __name__ == "__main__":
    main()
