// Process functions, against the bytes that the host sends and takes.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  broadcastState,
  bytes,
  integer,
  list,
  listState,
  mapState,
  process,
  record,
  string,
  valueState,
} from "weir-sdk";
import { bytesOf } from "../src/encode.js";
import { CLEAR, concatenate, DELETE_TIMER, encoded, PUT, REMOVE, SET_TIMER } from "../src/encoding.js";
import { batch, opened, recordsOf } from "./support.js";

/** @import { Value } from "../src/wire.js" */

const [ROW, TIMER] = [0, 2];
const stored = /** @type {(type: Value, value: Value) => Uint8Array} */ (encoded);

/**
 * Makes a call for one key, with an integer for each row.
 * @param {Value} served
 * @param {[cause: number, time: number, watermark: number][]} events
 * @param {Uint8Array[]} cells
 */
async function call(served, events, cells = []) {
  const words = events.flatMap(([cause, time, watermark]) => [BigInt(cause) << 32n, BigInt(time), BigInt(watermark)]);
  const keys = { rows: 1, columns: cells.flatMap((cell) => batch(bytes, [cell]).columns) };
  const rows = batch(
    integer,
    events.filter(([cause]) => cause === ROW).map((_, row) => row),
  );
  const { tag, val } = await served.process.run(bytesOf(new BigInt64Array(words)), keys, rows, 0n);
  if (tag === "err") return { failure: val };
  const changes = [];
  for (let rest = Buffer.from(val.changes); rest.length > 0; rest = rest.subarray(10 + rest.readUInt32LE(6))) {
    changes.push([rest[0], rest[1], rest.readUInt32LE(2), ...rest.subarray(10, 10 + rest.readUInt32LE(6))]);
  }
  return { consumed: val.consumed, emitted: recordsOf(string, val.outputs[0][0]), changes };
}

test("only what has changed goes back, dated by the latest event", async () => {
  const host = { read: () => stored(integer, 7), lookUp: () => stored(string, "old") };
  const declared = process(integer, string, {
    key: string,
    state: {
      untouched: valueState(integer),
      gone: valueState(integer),
      items: listState(integer),
      names: mapState(integer, string),
    },
    run(number, { untouched, gone, items, names }, cx) {
      items.push(number);
      gone.clear();
      cx.emit(`${cx.key} ${untouched.get()} ${items.items()} ${names.delete(5)}`);
    },
  });
  const cells = [stored(string, "k"), stored(integer, 3), stored(integer, 4), new Uint8Array(1), new Uint8Array(1)];
  assert.deepEqual(
    await call(
      await opened(declared, host),
      [
        [ROW, 9, 0],
        [ROW, 5, 0],
      ],
      cells,
    ),
    {
      consumed: 2,
      emitted: ["k 3 7,0 true", "k 3 7,0,1 false"],
      changes: [
        [CLEAR, 1, 0],
        [PUT, 2, 0, ...concatenate([stored(integer, 0), stored(integer, 1)])],
        [REMOVE, 3, 0, ...stored(integer, 5)],
      ],
    },
  );
});

test("state shares nothing with the values that it takes and gives", async () => {
  const declared = process(integer, string, {
    state: { last: valueState(list(integer)), seen: mapState(record({ id: integer }), list(integer)) },
    run(_, { last, seen }, cx) {
      const value = [1];
      last.set(value);
      for (const id of [10, 9, 10]) seen.set({ id }, value);
      for (const held of [value, last.get(), seen.get({ id: 9 })]) held?.push(2);
      cx.emit(JSON.stringify([last.get(), seen.entries()]));
    },
  });
  const { emitted } = await call(await opened(declared), [[ROW, 0, 0]], [new Uint8Array(), new Uint8Array()]);
  assert.deepEqual(emitted, ['[[1],[[{"id":9},[1]],[{"id":10},[1]]]]']);
});

test("a deleted timer is skipped, and a new one stops the call before what it precedes", async () => {
  const declared = process(integer, string, {
    run(_, __, cx) {
      cx.deleteTimer("event", 3);
      cx.setTimer("event", 5);
    },
    onTimer: ({ time }, _, cx) => cx.emit(`rang at ${time}`),
  });
  const at = (/** @type {number} */ time) => [time, 0, 0, 0, 0, 0, 0, 0];
  assert.deepEqual(
    await call(await opened(declared), [
      [ROW, 1, 0],
      [TIMER, 3, 9],
      [TIMER, 4, 9],
      [TIMER, 6, 9],
    ]),
    {
      consumed: 3,
      emitted: ["rang at 4"],
      changes: [
        [DELETE_TIMER, 0, 0, ...at(3)],
        [SET_TIMER, 0, 0, ...at(5)],
      ],
    },
  );
});

test("broadcast state and timers are refused where they cannot work", async () => {
  const state = { rules: broadcastState(string, string) };
  const changer = process(integer, string, { state, run: (_, { rules }) => rules.set("a", "b") });
  const { failure } = await call(await opened(changer), [[ROW, 0, 0]], [new Uint8Array()]);
  assert.match(failure.error.message, /changed broadcast state/);
  const setter = process(integer, string, { run: (_, __, cx) => cx.setTimer("processing", 1) });
  assert.match((await call(await opened(setter), [[ROW, 0, 0]])).failure.error.message, /has no `onTimer`/);
});
