"""Measure the word count in each language, beside Flink and Bytewax, and what `concurrency` does for slow calls."""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from engines import FUNCTIONS, HERE, Flink, Run, Weir, argument_parser, measure, weir_binary
from main import checked_count, print_table, row, summed_up
from workloads import WORDS

BYTEWAX = "bytewax==0.21.1"
# Lines at once: its default, and far more, at which it is faster.
BYTEWAX_BATCHES = [1000, 100_000]
PROJECTS = {"Rust": FUNCTIONS} | {name: HERE / "languages" / name.lower() for name in ["C", "Go", "Python", "JS"]}
# These get a tenth of the input, since all of it would take minutes.
INTERPRETED = ["Python", "JS"]
START_UPS = 5

CALLS = """
parallelism: 1
checkpoint: {{ interval: 1s }}
modules: {{ m: {module} }}
steps:
- source: {{ type: file, path: urls.txt }}
- map: {{ function: m.fetch, allow: {{ http: ['127.0.0.1:{port}'] }}, concurrency: {concurrency} }}
- sink: {{ type: discard }}"""
ANSWER_SECONDS = 0.01


def bytewax_python(cache: Path) -> Path:
    """A Python of its own, since Bytewax pins what it depends on."""
    folder = cache / BYTEWAX.replace("==", "-")
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", BYTEWAX], check=True)
        (folder / "installed").touch()
    return folder / "bin" / "python"


def run_bytewax(python: Path, data: Path, batch: int) -> Run:
    run, printed = measure([python, HERE / "bytewax_wordcount.py", data, str(batch)])
    return Run(run.seconds, run.peak_mb, int(printed.split()[0]))


def word_counts(binary: Path, cache: Path, scratch: Path, runs: int) -> None:
    whole, tenth = WORDS.provide(cache, 1), WORDS.provide(cache, 0.1)
    contenders: dict[str, Callable[[], Run]] = {}
    start_ups = {}
    for name, project in PROJECTS.items():
        weir = Weir(binary, scratch, project)
        words = checked_count("wordcount", tenth, weir.results("wordcount", tenth))
        start_ups[name] = f"{statistics.median(weir.start_up().seconds for _ in range(START_UPS)) * 1000:.0f} ms"
        contenders[name] = partial(weir.run, "wordcount", tenth if name in INTERPRETED else whole)
    contenders["Flink"] = partial(Flink(scratch).run, "wordcount", whole)
    contenders["Python, one subtask"] = partial(Weir(binary, scratch, PROJECTS["Python"], "1").run, "wordcount", tenth)
    for batch in BYTEWAX_BATCHES:
        contenders[f"Bytewax, batches of {batch}"] = partial(run_bytewax, bytewax_python(cache), tenth, batch)

    measured: dict[str, list[Run]] = {name: [] for name in contenders}
    for number in range(1, runs + 1):
        for name, run in contenders.items():
            measured[name].append(run())
            print(f"run {number}: {name} {measured[name][-1].seconds:.2f} s", file=sys.stderr)
    rows = []
    for name, own in measured.items():
        expected = words if name.startswith((*INTERPRETED, "Bytewax")) else 10 * words
        if counts := {run.records for run in own} - {None, expected}:
            sys.exit(f"{name} gave {counts} records, where {expected} are right")
        best = summed_up(own)
        figures = [f"{best.seconds:.2f} s", f"{expected / best.seconds / 1e6:.2f}M", f"{best.peak_mb:.0f} MB"]
        rows.append(row([name, f"{expected / 1e6:.0f}M", *figures, start_ups.get(name, "")]))
    print_table(["word count", "words", "time", "a second", "peak", "start-up"], rows)


def slow_service() -> int:
    """Starts an HTTP server that takes its time over each answer, and gives its port."""

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            if line == b"\r\n":
                await asyncio.sleep(ANSWER_SECONDS)
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")
        writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(converse, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return int(server.sockets[0].getsockname()[1])


def slow_calls(binary: Path, scratch: Path) -> None:
    built = subprocess.run(
        [binary, "build", HERE.parent / "suite" / "rust"], check=True, stdout=subprocess.PIPE, text=True
    )
    port, job, summary, rows = slow_service(), scratch / "calls.yaml", scratch / "calls.json", []
    for concurrency in [1, 8, 64]:
        calls = 1000 * concurrency
        (scratch / "urls.txt").write_text(f"http://127.0.0.1:{port}/\n" * calls)
        job.write_text(CALLS.format(module=json.dumps(built.stdout.strip()), port=port, concurrency=concurrency))
        run, _ = measure([binary, "run", job, "--summary", summary])
        done = json.loads(summary.read_text())
        if done["steps"][-1]["records_in"] != calls:
            sys.exit(f"not all of {calls} calls were answered: {done}")
        slowest = f"{done['slowest_checkpoint_seconds']:.2f} s"
        rows.append(row([str(concurrency), f"{calls / run.seconds:.0f}", str(done["checkpoints"]), slowest]))
    print_table(["concurrency", "calls a second", "checkpoints", "the slowest"], rows)


def main() -> None:
    parser = argument_parser("tests/bench/run --languages", __doc__)
    parser.add_argument("only", nargs="?", choices=["words", "calls"], help="measure only this (default: both)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each word count (default: 3)")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    binary = weir_binary(args.weir)
    with tempfile.TemporaryDirectory(dir=args.cache) as scratch:
        if args.only != "calls":
            word_counts(binary, args.cache, Path(scratch), args.runs)
        if args.only != "words":
            slow_calls(binary, Path(scratch))


if __name__ == "__main__":
    main()
