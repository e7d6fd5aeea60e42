// What each kind of function makes of the host's calls.

import { Rows, toArray, words } from "./decode.js";
import { batchOf } from "./encode.js";
import { Undone } from "./errors.js";
import { ended } from "./functions.js";
import { loop, outputs } from "./loops.js";
import { processCalls } from "./process.js";
import { list, optional, record, timestamp } from "./types.js";

/**
 * @import { Declared, Handler } from "./functions.js"
 * @import { Batch, StateHost, Value } from "./wire.js"
 */

/**
 * The contract's functions that a kind is called through. Each takes the handlers' last argument first.
 * @typedef {Record<string, (own: Value, ...args: Value[]) => Promise<Value>>} Calls
 */

/** @param {"map" | "filter" | "flatMap"} kind @returns {(declared: Declared) => Calls} */
function transformCalls(kind) {
  return ({ input, output, run }) => {
    const drive = loop(kind, input, output);
    return { apply: (own, batch) => drive(new Rows(input, batch), run, own) };
  };
}

/** @param {Declared} declared @returns {Calls} */
function partitionCalls({ input, output, run }) {
  const drive = loop("map", input, output);
  return {
    partition: (own, keys, partitions) => drive(new Rows(input, keys), (key) => run(key, partitions, own), own),
  };
}

/** What a window function's rows are. @param {Declared} declared */
export function windowType({ key, input }) {
  return record({ ...(key && { key }), start: optional(timestamp), end: optional(timestamp), records: list(input) });
}

/** @param {Declared} declared @returns {Calls} */
function windowCalls(declared) {
  const fired = windowType(declared);
  const drive = loop("flatMap", fired, declared.output);
  /** @type {Handler} */
  const run = ({ key, start, end, records }, emit, own) =>
    declared.run({ key, start: start ?? -Infinity, end: end ?? Infinity }, records, emit, own);
  return { apply: (own, batch) => drive(new Rows(fired, batch), run, own) };
}

/** @param {Int32Array} numbers */
function greatest(numbers) {
  // The engine takes only so many arguments.
  const AT_ONCE = 4096;
  let found = 0;
  for (let at = 0; at < numbers.length; at += AT_ONCE) {
    found = Math.max(found, Reflect.apply(Math.max, null, numbers.subarray(at, at + AT_ONCE)));
  }
  return found;
}

/** @param {Declared} declared @returns {Calls} */
function reduceCalls({ input: type, run }) {
  const drive = loop("reduce", type, type);
  return {
    reduce(own, accumulators, batch, slotBytes) {
      const [stored, rows, slots] = [new Rows(type, accumulators), new Rows(type, batch), words(slotBytes)];
      const admit = (/** @type {number} */ row) => {
        rows.admit(row);
        if (slots[row] < stored.count) stored.admit(slots[row]);
      };
      return drive(rows, run, own, {
        out: stored.columns.map(toArray),
        admit: (rows.hasMismatch || stored.hasMismatch) && admit,
        slots,
        latest: new Int32Array(greatest(slots) + 1),
      });
    },

    async accumulate(own, accumulators, batch, count, slotBytes, sourceBytes) {
      const [stored, rows] = [new Rows(type, accumulators), new Rows(type, batch)];
      const [slots, sources] = [words(slotBytes), words(sourceBytes)];
      const totals = new Array(count);
      const totalOf = (/** @type {number} */ slot) =>
        totals[slot] === undefined && slot < stored.count ? stored.at(slot) : totals[slot];
      const isFlat = type.fields.every(([, field]) => field.isPrimitive);
      let step = 0;
      try {
        for (; step < slots.length; step++) {
          const source = sources[step];
          const isRow = source < rows.count;
          let next = isRow ? rows.at(source) : totalOf(source - rows.count);
          // A source may go into several accumulators, which must share nothing.
          if (!isRow || !isFlat) next = type.copy(next);
          const total = totalOf(slots[step]);
          if (total !== undefined) {
            next = run(total, next, own);
            next = type.copy(typeof next?.then === "function" ? await next : next);
          }
          totals[slots[step]] = next;
        }
        for (let slot = 0; slot < count; slot++) totals[slot] = totalOf(slot);
        return batchOf(type, totals);
      } catch (error) {
        throw new Undone(Math.min(step, slots.length - 1), error);
      }
    },
  };
}

/** @param {Declared} declared @returns {Calls} */
function sourceCalls({ input: position, output, run }) {
  const newOutput = outputs(output);
  return {
    async read(own, /** @type {Batch} */ last) {
      const out = newOutput();
      const next = await run(last.rows === 0 ? null : new Rows(position, last).at(0), out.emit, own);
      if (next === undefined) throw new TypeError("a source must return its next position, or `ended`");
      return { records: out.finish(), position: batchOf(position, next === ended ? [] : [position.copy(next)]) };
    },
  };
}

/** @param {Declared} declared @returns {Calls} */
function sinkCalls({ input, run, hooks }) {
  const drive = loop("sink", input, input);
  return {
    write: async (own, batch) => (await drive(new Rows(input, batch), run, own)).failures,
    flush: async (own) => void (await hooks.flush?.(own)),
  };
}

/** @type {Record<string, (declared: Declared, host: StateHost) => Calls>} */
const BY_KIND = {
  map: transformCalls("map"),
  key: transformCalls("map"),
  migrate: transformCalls("map"),
  filter: transformCalls("filter"),
  "flat-map": transformCalls("flatMap"),
  partition: partitionCalls,
  window: windowCalls,
  reduce: reduceCalls,
  process: processCalls,
  source: sourceCalls,
  sink: sinkCalls,
};

/** @param {Declared} declared @param {StateHost} host */
export function callsOf(declared, host) {
  return BY_KIND[declared.kind](declared, host);
}
