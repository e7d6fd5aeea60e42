#!/usr/bin/env python3
"""Runs jobs over an SDK's suite module, and compares what they give with a model. README.md lists its functions."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import basic_cases
import connector_cases
import fold_cases
import memory_case
import outside_cases
import process_cases
import type_cases
from harness import Failure, Weir, expect

Case = Callable[[Weir], None]

BASIC_FUNCTIONS = {
    *("echo", "echo_sparse", "negate", "parse", "is_even", "within", "words", "copies"),
    *("add", "concatenate", "last_digit", "by_remainder", "label"),
}
FURTHER_FUNCTIONS = {
    *("obey", "scale", "summarise", "to_count", "count_up", "collect"),
    *("fetch", "post", "ask", "contents"),
}
BASIC_CASES: list[Case] = [*type_cases.CASES, *basic_cases.CASES, *fold_cases.CASES]
FURTHER_CASES: list[Case] = [*process_cases.CASES, *connector_cases.CASES, *outside_cases.CASES]


def cases_for(functions: set[str]) -> list[Case]:
    has_further = bool(functions & FURTHER_FUNCTIONS)
    missing = (BASIC_FUNCTIONS | FURTHER_FUNCTIONS if has_further else BASIC_FUNCTIONS) - functions
    expect(not missing, f"the module lacks {', '.join(sorted(missing))}")
    return BASIC_CASES + FURTHER_CASES if has_further else BASIC_CASES


def passes(case: Case, weir: Weir) -> bool:
    started, fault = time.monotonic(), None
    try:
        case(weir)
    except Failure as failure:
        fault = str(failure).replace("\n", "\n    ")
    verdict = f"{case.__name__} ({time.monotonic() - started:.1f} s)"
    print(f"FAIL {verdict}\n    {fault}\n" if fault else f"ok   {verdict}\n", end="", flush=True)
    return fault is None


def main() -> int:
    known = {case.__name__: case for case in BASIC_CASES + FURTHER_CASES}
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"cases: {', '.join(known)}")
    parser.add_argument("--weir", default="weir", help="the binary (default: the one on the PATH)")
    parser.add_argument("--memory", action="store_true", help="run the slow case of 10M records in place of the usual")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each case's job and input in this new folder")
    parser.add_argument("module", type=Path, help="a suite.wasm, in its project's folder")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all that the module has functions for")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.cases if name not in known]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(known)}")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists; name a new folder")
    binary = os.path.abspath(options.weir) if os.sep in options.weir else options.weir

    with tempfile.TemporaryDirectory(prefix="weir-suite-") as scratch:

        def weir(name: str) -> Weir:
            return Weir(binary, options.module.resolve(), (options.keep or Path(scratch)).resolve() / name)

        try:
            # This also compiles the module, once and before any case is timed or measured.
            functions = weir("functions").functions()
            cases = [known[name] for name in options.cases] + [memory_case.memory] * options.memory
            cases = cases or cases_for(functions)
        except (Failure, OSError) as failure:
            print(f"FAIL {failure}")
            return 1
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            passed = sum(pool.map(lambda case: passes(case, weir(case.__name__)), cases))
    print(f"{passed} of {len(cases)} cases passed")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
