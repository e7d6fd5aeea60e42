// Values on their way through columns and state, and the values that each type refuses.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  bool,
  bytes,
  float64,
  int32,
  int64,
  integer,
  json,
  list,
  map,
  optional,
  record,
  string,
  timestamp,
} from "weir-sdk";
import { run } from "weir-sdk/testing";
import { encoded, Reader } from "../src/encoding.js";
import { batch, opened, plain, recordsOf } from "./support.js";

/** @import { Value } from "../src/wire.js" */

const Place = record({ "zip code": optional(int32), ["__proto__"]: string, at: timestamp });

/** @type {[Value, Value[]][]} */
const SAMPLES = [
  [bool, [true, false, true, true, false, false, false, false, true]],
  [int32, [-(2 ** 31), 0, 2 ** 31 - 1]],
  [int64, [-(2n ** 63n), -1n, 2n ** 63n - 1n]],
  [integer, [-Number.MAX_SAFE_INTEGER, -1, 0, 2 ** 31, 2 ** 32, Number.MAX_SAFE_INTEGER]],
  [float64, [-0, 0.1, Number.NaN, Infinity]],
  [string, ["", "plain", "", "text"]],
  [string, ["\ufeffmark", "é", "", "🦫"]],
  [string, ["with\0zero", "\0"]],
  [bytes, [new Uint8Array([0, 255]), new Uint8Array()]],
  [timestamp, [-Infinity, -1, 1_700_000_000_000, Infinity]],
  [json, ['{"n": 12345678901234567890}', "null"]],
  [list(list(optional(int64))), [[], [[1n, null], []], [[]]]],
  [list(string), [[], []]],
  [list(optional(Place)), [[null, { "zip code": null, ["__proto__"]: "Köln", at: 5 }], []]],
];

test("every type comes back from columns and from state", () => {
  for (const [type, values] of SAMPLES) {
    const Sparse = record({ inner: optional(record({ value: type })), value: optional(type) });
    const sparse = [{ inner: null, value: null }, ...values.map((value) => ({ inner: { value }, value }))];
    assert.deepEqual(recordsOf(type, batch(type, values)), values);
    assert.deepEqual(recordsOf(Sparse, batch(Sparse, sparse)), sparse);
    for (const value of values) assert.deepEqual(new Reader(encoded(type, value)).value(type), value);
  }
});

test("columns and state are laid out as the contract says", () => {
  const type = /** @type {Value} */ (list(optional(string)));
  const columns = batch(type, [["é", null], []]).columns.map((it) => Object.values(it).map((buffer) => [...buffer]));
  assert.deepEqual(columns, [
    [[], [0, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0], []],
    [[1], [0, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0], [0xc3, 0xa9]],
  ]);
  assert.deepEqual([...encoded(type, ["a", null])], [1, 2, 0, 0, 0, 1, 1, 0, 0, 0, 97, 0]);
});

test("a value that does not fit is an error that names its field", async () => {
  /** @type {[Value, unknown[]][]} */
  const refused = [
    [bool, [1, null]],
    [int32, [2 ** 31, 0.5, 1n, "1"]],
    [int64, [2n ** 63n, -(2n ** 63n) - 1n, 1]],
    [integer, [2 ** 53, 0.5, Number.NaN, 1n, undefined]],
    [float64, ["1", 1n]],
    [string, ["\ud83e", 1, null]],
    [bytes, [[1], "a"]],
    [timestamp, [new Date(), 0.5]],
    [json, ["{", {}]],
    [list(string), ["a"]],
  ];
  for (const [type, values] of refused) {
    for (const value of values) {
      await assert.rejects(
        run(
          map(bool, record({ it: type }), () => ({ it: value })),
          [true],
        ),
        /the field `it` must be/,
      );
    }
  }
  const Trip = record({ stops: list(record({ zip: int32 })) });
  const broken = map(bool, Trip, () => ({ stops: [{ zip: 1 }, { zip: 1.5 }] }));
  await assert.rejects(run(broken, [true]), /`stops\[1\].zip` must be a whole number that fits 32 bits, but is 1.5/);
});

test("an input that a number would round fails only its row", async () => {
  const { transform } = await opened(map(record({ ns: list(integer) }), integer, ({ ns }) => ns[0]));
  const input = batch(record({ ns: list(int64) }), [{ ns: [1n] }, { ns: [2n, 2n ** 53n + 1n] }, { ns: [3n] }]);
  const { records, parents, errors } = plain(integer, await transform.apply(input));
  assert.deepEqual(
    [records, parents],
    [
      [1, 3],
      [0, 2],
    ],
  );
  assert.match(errors[0][1], /`ns\[1\]` is 9007199254740993, .* declare it as `int64`/);
});
