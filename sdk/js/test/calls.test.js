// The loops over a batch: what fails, what stays, and when a call stops.

import assert from "node:assert/strict";
import { test } from "node:test";
import { filter, flatMap, int64, integer, list, map, record, reduce, sink, source, string } from "weir-sdk";
import { batch, indices, opened, plain, recordsOf } from "./support.js";

/** @import { Value } from "../src/wire.js" */

const Basket = record({ items: list(string) });
const baskets = (/** @type {string[]} */ ...items) =>
  batch(
    Basket,
    items.map((item) => ({ items: [item] })),
  );
const joined = (/** @type {Value[]} */ records) => records.map(({ items }) => items.join(""));

/** It changes both of its arguments, also where it then fails. */
const gather = reduce(Basket, (total, next) => {
  total.items.push(...next.items.splice(0));
  if (total.items.includes("!")) throw new Error("no");
  return total;
});

test("a flat map that fails takes back what it has emitted", async () => {
  const numbers = flatMap(string, integer, (line, emit) => {
    for (const word of line.split(" ")) emit(Number(word));
  });
  const outcome = await (await opened(numbers)).transform.apply(batch(string, ["1 2", "3 x", "4", "5 x"]));
  const { records, parents, errors } = plain(integer, outcome);
  assert.deepEqual(
    [records, parents, errors.map(([row]) => row)],
    [
      [1, 2, 4],
      [0, 0, 2],
      [1, 3],
    ],
  );
});

test("a flat map that returns its records is told to emit them", async () => {
  const returning = flatMap(string, string, (line) => line.split(" "));
  const { errors } = plain(string, await (await opened(returning)).transform.apply(batch(string, ["a b"])));
  assert.match(errors[0][1], /pass each record to emit/);
});

test("a change after `emit` does not reach what was emitted", async () => {
  const growing = flatMap(string, Basket, (word, emit) => {
    const basket = { items: [word] };
    emit(basket);
    basket.items.push(word);
    emit(basket);
  });
  const outcome = await (await opened(growing)).transform.apply(batch(string, ["a"]));
  assert.deepEqual(joined(plain(Basket, outcome).records), ["a", "aa"]);
});

test("a reducer that fails leaves its total as it was", async () => {
  const { fold } = await opened(gather);
  const outcome = await fold.reduce(baskets("a"), baskets("b", "c", "!", "d", "!", "e"), indices([0, 9, 0, 0, 9, 9]));
  const { records, parents } = plain(Basket, outcome);
  assert.deepEqual(
    [joined(records), parents],
    [
      ["ab", "c", "abd", "ce"],
      [0, 1, 3, 5],
    ],
  );
});

test("a stored total that a number would round fails only its key", async () => {
  const { fold } = await opened(reduce(integer, (total, next) => total + next));
  const outcome = await fold.reduce(batch(int64, [2n ** 60n, 1n]), batch(integer, [1, 1]), indices([0, 1]));
  assert.deepEqual(plain(integer, outcome).records, [2]);
  assert.match(outcome.failures[0].error.message, /cannot hold exactly/);
});

test("steps share rows, merge accumulators and end at a failure", async () => {
  const { fold } = await opened(gather);
  const take = (/** @type {number[]} */ sources) =>
    fold.accumulate(baskets("a"), baskets("b", "c", "!"), 2, indices([0, 1, 1, 0]), indices(sources));
  assert.deepEqual(joined(recordsOf(Basket, (await take([0, 0, 1, 4])).val)), ["abbc", "bc"]);
  assert.deepEqual((await take([0, 0, 2, 2])).val, { row: 2, error: { message: "Error: no", temporary: false } });
});

test("a call stops once its output is large", async () => {
  const { transform } = await opened(map(integer, string, (length) => "x".repeat(length)));
  assert.equal((await transform.apply(batch(integer, [1, 1 << 20, 1]))).consumed, 2);
});

test("promises are awaited one record at a time", async () => {
  /** @type {string[]} */
  const steps = [];
  const isOdd = filter(integer, async (number) => {
    steps.push(`start ${number}`);
    await new Promise(setImmediate);
    steps.push(`end ${number}`);
    if (number === 3) throw new Error("three");
    return number % 2 === 1;
  });
  const { parents, errors } = plain(null, await (await opened(isOdd)).transform.apply(batch(integer, [1, 2, 3])));
  assert.deepEqual([parents, errors], [[0], [[2, "Error: three"]]]);
  assert.deepEqual(steps, ["start 1", "end 1", "start 2", "end 2", "start 3", "end 3"]);
});

test("a filter must return a boolean", async () => {
  const { transform } = await opened(filter(string, (/** @type {Value} */ text) => text));
  assert.match(plain(null, await transform.apply(batch(string, ["a"]))).errors[0][1], /must be a boolean/);
});

test("a source that returns nothing has not ended", async () => {
  const served = await opened(source(integer, string, /** @type {Value} */ (() => {})));
  assert.match((await served.source.read(batch(integer, []))).val.message, /must return its next position/);
});

test("a sink takes the rows after one that fails", async () => {
  /** @type {number[]} */
  const taken = [];
  const served = await opened(sink(integer, (number) => taken.push(number < 0 ? assert.fail() : number)));
  const failures = await served.sink.write(batch(integer, [1, -1, 2]));
  assert.deepEqual([taken, failures.map((/** @type {Value} */ { row }) => row)], [[1, 2], [1]]);
});
