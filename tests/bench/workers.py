"""A server with no slots of its own, and workers that come and go, all on loopback."""

import itertools
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from server import TOKEN, Server, built_module, serving

FILES = "files"
CHECKPOINTS = "checkpoints"
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Worker:
    folder: Path
    process: subprocess.Popen[str]

    def job_pids(self) -> list[int]:
        pids: list[int] = []
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                pids += map(int, (thread / "children").read_text().split())
        return pids

    def signal_machine(self, number: signal.Signals) -> None:
        """A machine that dies or freezes takes the job's processes with it."""
        for pid in [self.process.pid, *self.job_pids()]:
            with suppress(ProcessLookupError):
                os.kill(pid, number)


class Cluster:
    def __init__(self, binary: Path, server: Server, scratch: Path) -> None:
        self.binary, self.server, self.scratch = binary, server, scratch
        self.workers: dict[str, Worker] = {}
        # Where a job's relative paths lead.
        self.files = scratch / FILES

    def add(self, slots: int, is_new: bool = False) -> None:
        """Unless it is new, it has an earlier worker's folder, with the modules that were compiled there."""
        taken = {worker.folder for worker in self.workers.values()}
        folders = (self.scratch / f"worker-{number}" for number in itertools.count())
        folder = next(it for it in folders if it not in taken and not (is_new and it.exists()))
        command: list[str | Path] = [self.binary, "worker", "--join", self.server.url, "--slots", str(slots)]
        command += ["--data-dir", folder]
        process = subprocess.Popen(command, env={"WEIR_TOKEN": TOKEN}, stderr=subprocess.PIPE, text=True)
        joined = next(line for line in process.stderr or [] if line.startswith("joined as "))
        self.workers[joined.split()[2].rstrip(",")] = Worker(folder, process)

    def busy(self) -> list[str]:
        """The names of the workers that run a job."""
        return [worker["name"] for worker in self.server.call("GET", "/v1/workers") if worker["jobs"]]

    def remove(self, name: str) -> None:
        worker = self.workers.pop(name)
        worker.signal_machine(signal.SIGKILL)
        worker.process.communicate()

    @contextmanager
    def of(self, *slots: int) -> Iterator[None]:
        try:
            for own in slots:
                self.add(own)
            yield
        finally:
            leaving, self.workers = self.workers.values(), {}
            for worker in leaving:
                worker.process.terminate()
                worker.signal_machine(signal.SIGCONT)
            for worker in leaving:
                worker.process.communicate()

    def submit(self, text: str, interval: str = "10s") -> str:
        """Gives the job's name."""
        shared = f"{text}\ncheckpoint: {{ url: {CHECKPOINTS}, interval: {interval} }}"
        return str(self.server.call("POST", "/v1/jobs", shared.encode())["name"])

    def job_once(self, name: str, condition: Callable[[Any], bool], every: float = 0.05) -> Any:
        """What the server says of a job, once that meets a condition."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition(job := self.server.call("GET", f"/v1/jobs/{name}")):
            if job["state"] == "failed" or time.monotonic() > deadline:
                sys.exit(f"{name} is {job['state']}, and gets no further: {job['error'] or job['waiting']}")
            time.sleep(every)
        return job

    def finished(self, name: str) -> Any:
        """It waits for the job's processes, since asking the server all the while would take CPU time from them."""
        self.job_once(name, lambda job: job["state"] != "starting", every=0.01)
        for pid in [pid for worker in self.workers.values() for pid in worker.job_pids()]:
            with suppress(ProcessLookupError), open(os.pidfd_open(pid), "rb") as process:
                select.select([process], [], [], PATIENCE_SECONDS)
        return self.job_once(name, lambda job: job["state"] == "finished", every=0.002)

    def cancel(self, name: str) -> None:
        self.server.call("DELETE", f"/v1/jobs/{name}")


@contextmanager
def coordinated(binary: Path, scratch: Path, *inputs: Path) -> Iterator[Cluster]:
    """Its jobs may also read the `inputs`."""
    allowed = [f"--allow-path={path}" for path in [scratch / FILES, *inputs]]
    (scratch / FILES).mkdir()
    with serving(binary, scratch / "server", built_module(binary), "--slots=0", *allowed) as server:
        yield Cluster(binary, server, scratch)
