// Running functions under Node. `types/testing.d.ts` describes it.

import { callsOf, windowType } from "./calls.js";
import { Context, TIMER_KINDS } from "./context.js";
import { Rows } from "./decode.js";
import { batchOf, NO_BYTES } from "./encode.js";
import { Declared } from "./functions.js";
import { BROADCAST_MISUSE, Owner } from "./process.js";
import { LEAST, toMillis, widen } from "./types.js";

/**
 * @import { Handler } from "./functions.js"
 * @import { Type } from "./types.js"
 * @import { Batch, Value } from "./wire.js"
 * @typedef {{ config?: Value, subtask?: { index: number, count: number }, partitions?: number, key?: Value }} Settings
 */

/** There is no host, and so nothing stored. */
const HOST = { read: () => NO_BYTES, lookUp: () => NO_BYTES };

/** @param {Declared} declared @param {Settings} settings @param {string} helper the one that has been called */
function open(declared, { config, subtask = { index: 0, count: 1 } }, helper) {
  if (!(declared instanceof Declared)) throw new TypeError("the first argument must be a declared function");
  const fitting = { process: "start", source: "read" }[declared.kind] ?? "run";
  if (helper !== fitting) throw new TypeError(`test this kind of function with \`${fitting}\``);
  return declared.open(declared.config?.copy(config ?? {}), subtask);
}

/** @param {Type} type @param {Batch} batch */
function recordsOf(type, batch) {
  const rows = new Rows(type, batch);
  return Array.from({ length: batch.rows }, (_, row) => rows.at(row));
}

/** @param {Declared} declared @param {Value[]} records @param {Settings} settings */
export async function run(declared, records, settings = {}) {
  const own = await open(declared, settings, "run");
  const { kind, output } = declared;
  const input = kind === "window" ? windowType(declared) : declared.input;
  const calls = callsOf(declared, HOST);
  /** @type {Value[]} */
  const emitted = [];
  /** @param {Batch} batch */
  const call = async (batch) => {
    if (kind === "sink") return { failures: await calls.write(own, batch) };
    if (kind === "partition") return calls.partition(own, batch, settings.partitions ?? 1);
    if (kind === "reduce") return calls.reduce(own, batchOf(input, emitted.slice(-1)), batch, new Uint8Array(4));
    return calls.apply(own, batch);
  };
  try {
    for (const record of records) {
      const done = await call(batchOf(input, [input.copy(record)]));
      if (done.failures.length > 0) throw done.failures[0].error;
      if (kind === "filter") emitted.push(...(done.records.rows > 0 ? [record] : []));
      else if (kind !== "sink") for (const result of recordsOf(output, done.records)) emitted.push(result);
    }
    await calls.flush?.(own);
  } finally {
    await declared.hooks.close?.(own);
  }
  return emitted;
}

/** @param {Declared} declared @param {Value} position @param {Settings} settings */
export async function read(declared, position, settings = {}) {
  const own = await open(declared, settings, "read");
  const { input, output } = declared;
  try {
    const done = await callsOf(declared, HOST).read(
      own,
      batchOf(input, position === null ? [] : [input.copy(position)]),
    );
    return { records: recordsOf(output, done.records), position: recordsOf(input, done.position)[0] ?? null };
  } finally {
    await declared.hooks.close?.(own);
  }
}

/** @param {Declared} declared @param {Settings} settings */
export async function start(declared, settings = {}) {
  const own = await open(declared, settings, "start");
  const shared = new Owner(declared, HOST, 0, () => null);
  const { state } = new Owner(declared, HOST, 0, () => null, shared);
  /** @type {Value[]} */
  const emitted = [];
  const side = Object.fromEntries(declared.sides.map(([name]) => [name, /** @type {Value[]} */ ([])]));
  /** @type {{ kind: string, time: number }[]} */
  let timers = [];
  let [time, watermark, now] = [LEAST, LEAST, 0n];

  /** @param {Type} type @param {Value[]} records */
  const collect = (type, records) => (/** @type {Value} */ record) => void records.push(type.copy(record));
  const emits = Object.fromEntries(declared.sides.map(([name, type]) => [name, collect(type, side[name])]));
  const cx = new Context(collect(declared.output, emitted), emits, declared.hooks.onTimer !== undefined, {
    key() {
      if (!declared.key) throw new Error("it reads `cx.key`, but declares no `key`");
      return declared.key.copy(settings.key);
    },
    time: () => time,
    watermark: () => watermark,
    now: () => now,
    changeTimer(kind, at, isSet) {
      const timer = { kind: TIMER_KINDS[kind], time: toMillis(at) };
      const others = timers.filter((other) => other.kind !== timer.kind || other.time !== timer.time);
      timers = isSet ? [...others, timer].sort((a, b) => a.time - b.time) : others;
    },
  });

  /** @param {string} name @param {Value} event @param {number} [at] */
  async function handle(name, event, at) {
    const handler = declared.hooks[name];
    if (!handler) throw new TypeError(`the function has no \`${name}\``);
    time = at === undefined ? LEAST : widen(at);
    shared.hasChanged = false;
    await handler(event, state, cx, own);
    if (shared.hasChanged && name !== "onRight") throw new Error(BROADCAST_MISUSE);
  }

  return {
    state,
    emitted,
    side,
    get timers() {
      return timers;
    },
    /** @type {Handler} */
    send: async (record, at) => handle("run", declared.input.copy(record), at),
    /** @type {Handler} */
    sendRight: async (record, at) => handle("onRight", declared.right?.copy(record), at),
    /** @param {number} until */
    async advanceTo(until) {
      watermark = now = widen(until);
      for (let [due] = timers; due?.time <= until; [due] = timers) {
        timers = timers.slice(1);
        await handle("onTimer", due, due.time);
      }
    },
  };
}
