"""The word count on one worker of Bytewax: a rolling count for each word, emitted after every record and discarded."""

# Bytewax has an environment of its own, where the type checker does not look.
# mypy: allow-subclassing-any, disable-error-code="import-not-found"

import sys
from pathlib import Path

import bytewax.operators as op
from bytewax.connectors.files import DirSource
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.run import cli_main

# Bytewax's default. A second argument sets another: with 100000 lines it is faster, and takes far more memory.
LINES_IN_A_BATCH = 1000

Count = tuple[str, int]


class Discard(StatelessSinkPartition[Count]):
    def __init__(self) -> None:
        self.records = 0

    def write_batch(self, items: list[Count]) -> None:
        self.records += len(items)

    def close(self) -> None:
        print(f"{self.records} records")


class DiscardSink(DynamicSink[Count]):
    def build(self, step_id: str, worker_index: int, worker_count: int) -> Discard:
        return Discard()


def split(line: str) -> list[Count]:
    return [(word, 1) for word in line.split()]


def add(total: int | None, n: int) -> tuple[int, int]:
    total = n if total is None else total + n
    return total, total


def main() -> None:
    batch = int(sys.argv[2]) if len(sys.argv) > 2 else LINES_IN_A_BATCH
    flow = Dataflow("wordcount")
    lines = op.input("lines", flow, DirSource(Path(sys.argv[1]), batch_size=batch))
    counts = op.stateful_map("counts", op.flat_map("split", lines, split), add)
    op.output("out", counts, DiscardSink())
    cli_main(flow, workers_per_process=1)


if __name__ == "__main__":
    main()
