"""Ten million records pass within the default limits, in no more memory than one million."""

import os
import subprocess
import tempfile
import time
from dataclasses import replace

from harness import Job, Run, Weir, expect, expect_equal

KEYS = 1000
MIB = 1 << 20
SLACK = 32 * MIB  # for queues and garbage, which vary from run to run
LIMIT = 256 * MIB  # of one instance, by default


def peak_of(weir: Weir, records: int) -> int:
    """Counts so many lines of one word, and gives the most bytes that `weir` held."""
    job, weir = Job(), replace(weir, folder=weir.folder / str(records))
    job.steps = [
        {"source": {"type": "file", "path": "words.txt"}},
        {"flat_map": "m.words"},
        {"id": "counts", "key_by": ["word"], "reduce": "m.add"},
    ]
    job.step("all", "counts", window={"count": records}, aggregate={"sum": "sum(n)"})
    # Weir replaces an instance that traps without a word, if no record is to blame. What `label` has seen tells.
    job.steps += [
        {"source": {"type": "sequence", "from": 1, "to": records}},
        {"id": "labels", "map": {"function": "m.label", "config": {"prefix": "record"}}},
        {"sink": {"type": "discard"}},
    ]
    command, block = weir.command("run", job), "".join(f"word{key}\n" for key in range(KEYS))
    with (weir.folder / "words.txt").open("w") as words:
        words.writelines(block for _ in range(records // KEYS))

    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        run = Run(stdout.read(), stderr.read())
    expect(process.returncode == 0, f"weir ended with {process.returncode}:\n{run.stderr}")
    each = records // KEYS
    run.gave("all", [{"sum": KEYS * each * (each + 1) // 2}])
    expect_equal("the log of `label`, which must not be replaced", run.log("labels"), [f"closed after {records}"])
    peak = usage.ru_maxrss << 10
    print(f"     {records:,} records: {peak // MIB} MiB, {time.monotonic() - started:.1f} s", flush=True)
    return peak


def memory(weir: Weir) -> None:
    idle, small, large = (peak_of(weir, records) for records in (KEYS, 1_000_000, 10_000_000))
    expect(large <= small + SLACK, f"memory grew by {(large - small) // MIB} MiB from 1M records to 10M")
    # Memory is also flat if an instance runs into its limit again and again.
    expect(large <= idle + LIMIT - 2 * SLACK, f"memory grew by {(large - idle) // MIB} MiB, near an instance's limit")
