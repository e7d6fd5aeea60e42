"""Maps, filters, flat maps, keys and partitioners: their results, their errors, their config and their lives."""

from collections import Counter

from harness import GREATEST, LEAST, Job, Weir, bare, expect, expect_equal, expect_errors
from type_cases import TEXTS

NUMBERS = [*range(-25, 26), 2**31, 2**32 + 1, 2**53, 2**53 + 1, -(2**53) - 1, GREATEST - 1, GREATEST, LEAST + 1, LEAST]


def maps_and_filters(weir: Weir) -> None:
    job = Job()
    numbers = job.values("int64", NUMBERS)
    job.step("negated", numbers, ["errors"], map="m.negate")
    job.step("widened", job.values("int32", [-(2**31), 7]), map="m.negate")
    job.step("even", numbers, filter="m.is_even")
    bounds = [{"least": -3, "most": 0}, {"least": 2**53 + 1}, {"least": LEAST, "most": GREATEST - 1}]
    for index, config in enumerate(bounds):
        job.step(f"within-{index}", numbers, filter={"function": "m.within", "config": config})

    run = weir.run(job)
    run.gave("negated", bare(-number for number in NUMBERS if number != LEAST))
    run.rejected("negated", ["cannot negate"])
    run.gave("widened", bare([2**31, -7]))
    run.gave("even", bare(number for number in NUMBERS if number % 2 == 0))
    for index, config in enumerate(bounds):
        run.gave(f"within-{index}", bare(n for n in NUMBERS if config["least"] <= n <= config.get("most", GREATEST)))


def flat_maps(weir: Weir) -> None:
    """`keep` shows which input each output is put down to, also where a call stops early."""
    job = Job()
    lines = ["to be", "  or   not ", "", "taken back ! never", "!", "a!b\tc\xa0d", " ".join(TEXTS), *TEXTS]
    sizes = [3, 0, -1, 1, *range(1000, 1070), 0, 2]
    job.step("words", job.values("string", lines, "line"), ["errors"], flat_map={"function": "m.words", "keep": True})
    job.step("copies", job.values("int64", sizes, "size"), flat_map={"function": "m.copies", "keep": True})

    run = weir.run(job)
    good = [line for line in lines if "!" not in line.split(" ")]
    run.gave("words", [{"line": line, "word": word, "n": 1} for line in good for word in line.split(" ") if word])
    run.rejected("words", ["bad word"] * 2)
    run.gave("copies", [{"size": size, "value": size} for size in sizes for _ in range(size)])


def empty_batches(weir: Weir) -> None:
    job = Job()
    job.step("no-input", job.values("int64", []), map="m.negate")
    job.step("none-kept", job.values("int64", [1, 3, 5]), filter="m.is_even")
    job.step("no-words", job.values("string", ["", "  "]), flat_map="m.words")
    job.step("no-totals", "no-words", key_by=["word"], reduce="m.add")
    job.step("no-copies", job.values("int64", [0, 0]), flat_map="m.copies")
    job.step("all-fail", job.values("string", ["x", "y"]), ["errors"], map="m.parse")
    job.step("all-taken-back", job.values("string", ["a b !"]), ["errors"], flat_map="m.words")
    # Only the last of several batches has a result.
    job.step("at-last", job.source(bare([0] * 20 + [1]), {"value": "int64"}, batch=4), flat_map="m.copies")

    run = weir.run(job)
    for step in ["no-input", "none-kept", "no-words", "no-totals", "no-copies", "all-fail", "all-taken-back"]:
        run.gave(step, [])
    run.rejected("all-fail", ["not a number: x", "not a number: y"])
    run.rejected("all-taken-back", ["bad word"])
    run.gave("at-last", bare([1]))


def errors_and_crashes(weir: Weir) -> None:
    job, texts = Job(), [str(number * 999) for number in range(100)]
    bad = {0: "first", 30: "crash", 31: "-1", 50: "1234567890", 51: "\u0663 é\U0001f30a", 70: "", 99: "last"}
    texts = [bad.get(row, text) for row, text in enumerate(texts)]
    parse = {"function": "m.parse", "keep": True}
    job.step("parsed", job.values("string", texts, "text"), map=parse, on_error="dead_letter")

    run, letters = weir.run(job), weir.dead_letters("parsed")
    run.gave("parsed", [{"text": text, "value": int(text)} for row, text in enumerate(texts) if row not in bad])
    expect_errors(
        "parsed", letters, ["crashed on purpose" if it == "crash" else f"not a number: {it}" for it in bad.values()]
    )
    for letter, text in zip(letters, bad.values(), strict=True):
        expect(text in letter["record"], f"the dead letter for {text!r} holds another record: {letter}")
    weir.expect_place_of_crash(letters)


def temporary_error(weir: Weir) -> None:
    job = Job({"restart": {"attempts": 1, "delay": "1ms"}})
    job.step("parsed", job.values("string", ["1", "later", "3"]), map="m.parse", on_error="dead_letter")
    run = weir.run(job, status=1)
    run.said("try later")
    run.said("restart")
    expect_equal("dead letters", weir.dead_letters("parsed"), [])


def keys_partitions_and_subtasks(weir: Weir) -> None:
    job, prefix = Job(), "née \U0001f30a"
    numbers, label = job.values("int64", NUMBERS), {"function": "m.label", "config": {"prefix": prefix}}
    job.step("digits", numbers, key_by={"function": "m.last_digit"}, aggregate={"n": "count()"})
    job.step("labels", numbers, parallelism=3, partition={"custom": "m.by_remainder"}, map=label)
    job.step("idle", job.values("int64", []), map=label)

    run, seen, counts = weir.run(job), Counter[int](), []
    for number in NUMBERS:
        seen[number % 10] += 1
        counts.append({"key": number % 10, "n": seen[number % 10]})
    run.gave("digits", counts)
    for index in range(3):
        own = [number for number in NUMBERS if number % 3 == index]
        run.gave(f"labels:{index}", bare(f"{prefix} {index}/3 {number}" for number in own))
        expect_equal(f"the log of subtask {index}", run.log("labels", index), [f"closed after {len(own)}"])
    expect_equal("the log of a subtask without records", run.log("idle"), ["closed after 0"])


def failure_in_open(weir: Weir) -> None:
    job = Job()
    job.step("labels", job.values("int64", [1]), map={"function": "m.label", "config": {"prefix": ""}})
    run = weir.run(job, status=1)
    run.said("failed in `open`")
    run.said("empty prefix")
    run.gave("labels", [])


CASES = [
    maps_and_filters,
    flat_maps,
    empty_batches,
    errors_and_crashes,
    temporary_error,
    keys_partitions_and_subtasks,
    failure_in_open,
]
