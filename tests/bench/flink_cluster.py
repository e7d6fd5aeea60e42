"""A standalone Flink cluster on loopback: a job manager and two task managers of one slot, each in its own JVM."""

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from engines import Flink, free_port

TASK_MANAGERS = 2
START_SECONDS = 60

# The sizes are those that Flink's start scripts would work out and pass. The jobs use no managed memory.
SETTINGS = """
jobmanager.rpc.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
jobmanager.rpc.port: {rpc_port}
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.port: {rest_port}
io.tmp.dirs: {folder}
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.numberOfTaskSlots: 1
taskmanager.cpu.cores: 1
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.task.heap.size: 3968m
taskmanager.memory.task.off-heap.size: 0m
taskmanager.memory.network.min: 256m
taskmanager.memory.network.max: 256m
taskmanager.memory.managed.size: 0m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 512m
taskmanager.memory.jvm-overhead.max: 512m
"""


def slots_at(port: int) -> int:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/overview") as answer:
        return int(json.load(answer)["slots-total"])
    return 0


@contextmanager
def standalone(folder: Path) -> Iterator[int]:
    """Gives the port that takes jobs. Its links are not encrypted, which is Flink's default."""
    folder.mkdir()
    port, log = free_port(2), folder / "log"
    (folder / "config.yaml").write_text(SETTINGS.format(rest_port=port, rpc_port=port + 1, folder=folder))
    with log.open("w") as output, ExitStack() as running:
        processes = []
        for role in ["jobmanager", *TASK_MANAGERS * ["taskmanager"]]:
            command: list[str | Path] = [Flink.LAUNCHER, role, folder]
            processes.append(running.enter_context(subprocess.Popen(command, stdout=output, stderr=output)))
            running.callback(processes[-1].kill)
        deadline = time.monotonic() + START_SECONDS
        while slots_at(port) < TASK_MANAGERS:
            if any(process.poll() is not None for process in processes) or time.monotonic() > deadline:
                sys.exit(f"Flink's cluster did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield port
