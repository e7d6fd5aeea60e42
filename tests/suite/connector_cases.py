"""Sources and sinks that are functions."""

from harness import Job, Weir, bare, expect, expect_equal, expect_errors


def count_up(to: int) -> dict[str, object]:
    return {"type": "function", "function": "m.count_up", "config": {"to": to}}


def source_in_parallel(weir: Weir) -> None:
    job = Job()
    job.step("three", None, source=count_up(1000), parallelism=3)
    job.step("few", None, source=count_up(1), parallelism=3)
    job.step("none", None, source=count_up(0))

    run = weir.run(job)
    for index in range(3):
        run.gave(f"three:{index}", bare(number for number in range(1, 1001) if number % 3 == index))
    run.gave("few", bare([1]))
    run.gave("none", [])


def source_resumes(weir: Weir) -> None:
    job = Job()
    job.step("numbers", None, source=count_up(5000))
    before = weir.run(job, "--stop-after", "250")["numbers"]
    expect(250 <= len(before) < 5000, f"the source was to stop after 250 of 5000 records, but gave {len(before)}")
    expect_equal("numbers", before + weir.run(job)["numbers"], bare(range(1, 5001)))


def sink_delivers(weir: Weir) -> None:
    """The fault at 13 takes with it what the sink held back, so those records must come again."""
    job, numbers = Job(), [*range(8), -1, *range(8, 100), -2, 2**53 + 1]
    sink = {"type": "function", "function": "m.collect"}
    source = job.source(bare(numbers), {"value": "int64"}, batch=10)
    job.steps.append({"id": "collected", "input": source, "sink": sink, "on_error": "dead_letter"})

    run, letters = weir.run(job), weir.dead_letters("collected")
    # A language may log a crash too.
    delivered = dict.fromkeys(line for line in run.log("collected") if line.startswith("delivered"))
    expect_equal("the log", list(delivered), [f"delivered {n}" for n in numbers if n >= 0 and n != 13])
    expect_errors("collected", letters, ["negative value", "crashed on purpose", "negative value"])
    weir.expect_place_of_crash(letters)


CASES = [source_in_parallel, source_resumes, sink_delivers]
