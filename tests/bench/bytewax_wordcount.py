"""The word count on one worker of Bytewax: a rolling count for each word, emitted after every record and discarded."""

import sys
from pathlib import Path

import bytewax.operators as op
from bytewax.connectors.files import DirSource
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.run import cli_main

# Lines in a batch.
BATCH = 1000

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
    flow = Dataflow("wordcount")
    lines = op.input("lines", flow, DirSource(Path(sys.argv[1]), batch_size=BATCH))
    counts = op.stateful_map("counts", op.flat_map("split", lines, split), add)
    op.output("out", counts, DiscardSink())
    cli_main(flow, workers_per_process=1)


if __name__ == "__main__":
    main()
