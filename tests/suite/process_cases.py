"""State and timers, broadcast state and side outputs, window functions, and migration."""

from automaton import ACTS, GROWING, LAG, ORDER, Automaton, orders
from fold_cases import EVENT, WORDS, add, concatenate, events, in_windows, only, rolling
from harness import COUNT, Job, Record, Weir, bare, expect_in_any_order, timestamp


def state_and_timers(weir: Weir) -> None:
    job, event_time = Job(), {"field": "ts", "max_out_of_orderness": f"{LAG}ms"}
    steps = {
        "short": (orders(1, ACTS), 7, None),
        "long": (orders(2, ACTS), 0, None),
        "ttl": (orders(3, GROWING), 60, 9),
    }
    for name, (own, batch, ttl) in steps.items():
        source, keys = job.source(own, ORDER, batch, event_time=event_time), {"ttl": f"{ttl}ms"} if ttl else {}
        job.step(name, source, ["errors"], key_by=["key"], process={"function": "m.obey", "keep": True}, **keys)

    run = weir.run(job)
    for name, (own, _, ttl) in steps.items():
        model = Automaton(own, ttl)
        expect_in_any_order(name, [(record["row"], record["value"]) for record in run[name]], model.outputs)
        run.rejected(name, model.errors)


def broadcast_and_side_output(weir: Weir) -> None:
    job, counts = Job(), [only(event, "word", "n") for event in events(3)]
    rules = [(WORDS[0], 7), (WORDS[2], 0), (WORDS[3], -1000), (WORDS[0], 3)]
    right = job.source([{"word": word, "n": n} for word, n in rules], COUNT, batch=2)
    process = {"function": "m.scale", "left": job.source(counts, COUNT, batch=40), "right": right, "broadcast": "right"}
    job.step("scaled", None, ["unknown"], process=process, parallelism=2)

    run, factors = weir.run(job), dict(rules)
    scaled = [{**count, "n": count["n"] * factors[count["word"]]} for count in counts if count["word"] in factors]
    expect_in_any_order("scaled", run["scaled"], scaled)
    unknown = bare(count["word"] for count in counts if count["word"] not in factors)
    expect_in_any_order("unknown", run["scaled.unknown"], unknown)


def window_function(weir: Weir) -> None:
    job, records = Job(), events(4)
    source = job.source(records, EVENT, batch=40, event_time={"field": "ts"})
    job.step("summaries", source, key_by=["word"], window={"sliding": "60ms", "slide": "30ms"}, process="m.summarise")
    expected = [
        {"word": word, "start": timestamp(start), "end": timestamp(end), "counts": [record["n"] for record in own]}
        for (word, start, end), own in in_windows(records, 60, 30).items()
    ]
    expect_in_any_order("summaries", weir.run(job)["summaries"], expected)


def migration(weir: Weir) -> None:
    """A job that concatenates Notes is stopped, and goes on as one that adds Counts."""
    records, cut = [{**event, "n": abs(event["n"])} for event in events(5, letters="xyz")], 100

    def job(reducer: str) -> Job:
        made = Job()
        made.step("totals", made.source(records, EVENT), key_by=["word"], reduce=reducer)
        return made

    notes: dict[str, Record] = {}
    before = [only(total, "word", "text") for total in rolling(records[:cut], concatenate, notes)]
    weir.run(job("m.concatenate"), "--stop-after", str(cut)).gave("totals", before)
    counts = {word: {"word": word, "n": len(note["text"])} for word, note in notes.items()}
    weir.run(job("m.add"), "--resume").gave("totals", list(rolling(records[cut:], add, counts)))


CASES = [state_and_timers, broadcast_and_side_output, window_function, migration]
