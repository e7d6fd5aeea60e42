"""Running one job on Weir or on Flink, and measuring that run."""

import argparse
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
FUNCTIONS = HERE / "functions"
NEXMARK = HERE.parent.parent / "guest-examples" / "nexmark"
SERVICES = HERE.parent / "services"
PARALLELISM = "2"
DISCARD = "{ type: discard }"
# How much is read of what a command printed. A child's peak of memory starts at this process's.
PRINTED_BYTES = 1 << 20


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    # How many reached the sink, if they were counted.
    records: int | None = None
    # User and system time over the same span as `seconds`, and what the process used outside that span.
    cpu_seconds: float = 0
    start_up_cpu_seconds: float = 0


def measure(command: Sequence[str | Path]) -> tuple[Run, str]:
    """Runs a command to its end, and also gives the last of what it printed."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(max(0, output.seek(0, os.SEEK_END) - PRINTED_BYTES))
        printed = output.read().decode(errors="replace")
    if child.returncode != 0:
        sys.exit(f"{printed}\n`{' '.join(map(str, command))}` ended with status {child.returncode}")
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, cpu_seconds=usage.ru_utime + usage.ru_stime), printed


def emptied(folder: Path) -> Path:
    """Deletes an earlier run's output, and lets the disk settle so that the next run does not pay for it."""
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()
    return folder


def cpu_seconds(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = after_name[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def free_port(count: int = 1) -> int:
    """The first of so many in a row, below those that the system hands out."""
    for first in range(9100, 10_000, count):
        with suppress(OSError), ExitStack() as taken:
            for port in range(first, first + count):
                taken.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
    sys.exit("no port is free")


def end_cleanly_on_signals() -> None:
    """So that servers are stopped and their data deleted."""
    for number in [signal.SIGINT, signal.SIGTERM]:
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def argument_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    """It has the options that every benchmark takes."""
    parser = argparse.ArgumentParser(prog=command, description=description)
    parser.add_argument("--weir", type=Path, help="measure this binary, and build none")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    return parser


def weir_binary(given: Path | None) -> Path:
    return given.resolve() if given else build_weir()


def build_weir() -> Path:
    command = ["cargo", "build", "--release", "--bin", "weir", "--message-format=json-render-diagnostics"]
    messages = subprocess.run(command, cwd=HERE.parent.parent, check=True, stdout=subprocess.PIPE).stdout
    return Path(next(path for line in messages.splitlines() if (path := json.loads(line).get("executable"))))


class Weir:
    """Its time is that of the whole `weir run`, with default settings and the compiled module cached."""

    def __init__(
        self, binary: Path, scratch: Path, functions: Path = FUNCTIONS, parallelism: str = PARALLELISM
    ) -> None:
        self.binary = binary
        self.functions = functions
        self.parallelism = parallelism
        self.scratch = scratch
        self.output = scratch / "weir-output"
        self.state = scratch / "state"
        # Builds the module, and leaves it in the cache.
        self.start_up()

    def run(self, workload: str, data: Path | str, **variables: str) -> Run:
        return self.run_file(self._job(workload), data, **variables)

    def command(self, workload: str, **variables: str) -> str:
        """What to type in a shell for a run from the start."""
        command = self._command(self._job(workload), **variables)
        return f"rm -rf {shlex.quote(str(self.state))} && {shlex.join(map(str, command))}"

    def run_with(self, setting: str, workload: str, data: Path) -> Run:
        """A run with one more line at the top of the job."""
        job = self.scratch / "changed.yaml"
        job.write_text(f"{setting}\n{self._job(workload).read_text()}")
        return self.run_file(job, data)

    def results(self, workload: str, data: Path) -> Path:
        """The folder with the last run's output. If that was discarded, the same steps run again to write it."""
        job = self._job(workload).read_text()
        if DISCARD in job:
            writing = self.scratch / "writing.yaml"
            writing.write_text(job.replace(DISCARD, '{ type: file, path: "${OUTPUT}", format: csv }'))
            self.run_file(writing, data)
        return self.output

    def start_up(self) -> Run:
        return measure(self._command(self._job("startup")))[0]

    def idle_share(self, seconds: float) -> float:
        """The share of one core that a job uses while its socket is silent."""
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(30)
            command = self._command(self._job("idle"), ADDRESS=f"127.0.0.1:{server.getsockname()[1]}")
            job = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            with job, server.accept()[0] as peer:
                peer.sendall(b"ready\n")
                if not (job.stdout and job.stdout.readline()):
                    sys.exit(f"the idle job printed nothing:\n{job.communicate()[1]}")
                before = cpu_seconds(job.pid)
                time.sleep(seconds)
                used = cpu_seconds(job.pid) - before
                if job.poll() is not None:
                    sys.exit(f"the idle job ended early:\n{job.communicate()[1]}")
                peer.close()
                job.communicate()
        return used / seconds

    def run_file(self, job: Path, data: Path | str, **variables: str) -> Run:
        summary = self.scratch / "summary.json"
        command = self._command(job, INPUT=data, OUTPUT=emptied(self.output), **variables)
        run, _ = measure([*command, "--summary", summary])
        (sink,) = (step for step in json.loads(summary.read_text())["steps"] if step["name"] == "out")
        return replace(run, records=sink["records_in"])

    def _command(self, job: Path, **variables: str | Path) -> list[str | Path]:
        # Otherwise the job would resume where the last run ended.
        emptied(self.state)
        settings = [f"--var={name}={value}" for name, value in {"FUNCTIONS": self.functions, **variables}.items()]
        return [self.binary, "run", job, "--parallelism", self.parallelism, "--state-dir", self.state, *settings]

    def _job(self, name: str) -> Path:
        example, job = NEXMARK / f"{name}.yaml", self.scratch / f"{name}.yaml"
        if not example.exists():
            return HERE / "jobs" / job.name
        if not job.exists():
            subprocess.run([self.binary, "build", NEXMARK], check=True, capture_output=True)
            text = example.read_text().replace("nexmark: .", f"nexmark: {json.dumps(str(NEXMARK))}")
            job.write_text(text.replace("{ type: print }", DISCARD))
        return job


class Flink:
    """Its time is the job's own, as Flink reports it, so the JVM's start is left out."""

    LAUNCHER = HERE / "flink" / "run"

    def __init__(self, scratch: Path) -> None:
        self.output = scratch / "flink-output"
        subprocess.run([self.LAUNCHER, "--install"], check=True)

    def run(self, workload: str, data: Path) -> Run:
        """It takes no checkpoints."""
        run, figures = self._launch(workload, data, emptied(self.output), PARALLELISM)
        return replace(run, records=figures.get("records"))

    def results(self, query: str, data: Path) -> Path:
        """The folder with the output of a Nexmark query."""
        self._launch(query, data, emptied(self.output), PARALLELISM, "write")
        return self.output

    def run_on_kafka(self, settings: str, brokers: str, source: str, target: str) -> Run:
        run, figures = self._launch("kafka", brokers, source, target, emptied(self.output), PARALLELISM, settings)
        in_job = figures["job_cpu_ms"] / 1000
        return replace(run, cpu_seconds=in_job, start_up_cpu_seconds=run.cpu_seconds - in_job)

    def run_on_cluster(self, port: int, workload: str, data: Path, output: Path | None) -> Run:
        run, figures = self._launch("cluster", str(port), workload, data, *([output] if output else []))
        return replace(run, records=figures.get("records"))

    def _launch(self, *arguments: str | Path) -> tuple[Run, dict[str, int]]:
        run, printed = measure([self.LAUNCHER, *arguments])
        figures = {name: int(value) for name, value in re.findall(r"^(\w+) (\d+)$", printed, re.MULTILINE)}
        return replace(run, seconds=figures["job_ms"] / 1000), figures
