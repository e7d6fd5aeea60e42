"""Time each call of the API on a running job, with a thousand keys of state and with ten million."""

import json
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from engines import argument_parser, weir_binary
from main import print_table, row
from server import Server, built_module, serving
from shapes import FEW, MANY

PATH = "/v1/jobs/counting"
# The first source makes the state and ends. The second keeps the job running.
JOB = """
name: counting
parallelism: 2
modules: {{ bench: bench@1 }}
steps:
- {{ id: filling, source: {{ type: sequence, from: 1, to: {keys} }} }}
- {{ id: trickle, source: {{ type: sequence, rate: 1000 }} }}
- {{ input: [filling, trickle], map: {{ function: bench.to_user, config: {{ count: {keys} }} }} }}
- {{ id: counts, key_by: [word], reduce: bench.add_counts }}
- sink: {{ type: discard }}"""
READS = ["/v1/jobs", PATH, f"{PATH}/logs", f"{PATH}/sample", f"{PATH}/savepoints", "/v1/modules", "/v1/modules/bench"]
READS += ["/v1/workers", "/v1/about"]
ROUNDS = 3


def timed_calls(server: Server, keys: int) -> dict[str, float]:
    """The median of each call's milliseconds."""
    times = defaultdict(list)

    def call(method: str, path: str, body: str = "", **parts: object) -> Any:
        start = time.perf_counter()
        answer = server.call(method, path.format(**parts), body.encode())
        times[f"{method} {path}"].append(1000 * (time.perf_counter() - start))
        return answer

    for _ in range(ROUNDS):
        call("POST", "/v1/jobs", JOB.format(keys=keys))
        while server.call("GET", PATH)["records"] < keys:
            time.sleep(0.1)
        savepoint = call("POST", f"{PATH}/savepoints")
        for path in READS:
            call("GET", path)
        call("POST", "/v1/passes")
        call("DELETE", PATH + "/savepoints/{id}", id=savepoint["id"])
        call("POST", f"{PATH}/swap", json.dumps({"modules": {"bench": "bench@2"}}))
        call("PUT", PATH, "{}")
        call("POST", f"{PATH}/stop")
        call("POST", f"{PATH}/start")
        call("DELETE", PATH)
    return {name: statistics.median(own) for name, own in times.items()}


def main() -> None:
    args = argument_parser("tests/bench/run --calls", __doc__).parse_args()
    binary = weir_binary(args.weir)
    args.cache.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=args.cache) as scratch,
        serving(binary, Path(scratch), built_module(binary)) as server,
    ):
        sizes = [timed_calls(server, keys) for keys in [FEW, MANY // 10, MANY]]
    rows = [row([name, *(f"{own[name]:,.1f} ms" for own in sizes)]) for name in sizes[0]]
    print_table(["call", "a thousand", "a million", "10 million"], rows)


if __name__ == "__main__":
    main()
