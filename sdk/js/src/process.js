// The loop that runs a process function over a call's rows and timers.

import { Context, TIMER_KINDS } from "./context.js";
import { Rows, wides, words } from "./decode.js";
import { bytesOf } from "./encode.js";
import { Changes, DELETE_TIMER, Reader, SET_TIMER } from "./encoding.js";
import { Undone } from "./errors.js";
import { OUTPUT_BYTES, outputs } from "./loops.js";
import { GREATEST, toMillis } from "./types.js";

/**
 * @import { Declared, Handler } from "./functions.js"
 * @import { Batch, StateHost, Value } from "./wire.js"
 */

const [LEFT, RIGHT, EVENT_TIMER, PROCESSING_TIMER] = [0, 1, 2, 3];

/** A call's events, and what its changes to timers mean for the later ones. */
class Events {
  /** The timers that have been deleted and not set again. @type {Set<string>} */
  #deleted = new Set();
  /** The time of the earliest event-time timer that has been set, and the least watermark that would fire one. */
  #earliest = GREATEST;
  #firedBy = GREATEST + 1n;
  #hasNew = false;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.count = bytes.length / 24;
    this.words = words(bytes);
    this.wides = wides(bytes);
  }

  /** @param {number} at */
  slot = (at) => this.words[6 * at];
  /** @param {number} at */
  cause = (at) => this.words[6 * at + 1];
  /** @param {number} at */
  time = (at) => this.wides[3 * at + 1];
  /** @param {number} at */
  watermark = (at) => this.wides[3 * at + 2];

  /** When it happens in event time. @param {number} at */
  moment(at) {
    return this.cause(at) === PROCESSING_TIMER ? this.watermark(at) + 1n : this.time(at);
  }

  /** @param {number} at @param {number} kind @param {bigint} time @param {boolean} isSet */
  noteTimer(at, kind, time, isSet) {
    if (!isSet) this.#deleted.add(`${this.slot(at)} ${kind} ${time}`);
    else if (this.#deleted.size > 0) this.#deleted.delete(`${this.slot(at)} ${kind} ${time}`);
    if (!isSet || kind !== 0) return;
    // One that a record sets in the past waits for the next watermark, as in Flink.
    const watermark = this.watermark(at);
    const waits = this.cause(at) !== EVENT_TIMER && time <= watermark && watermark < GREATEST;
    const firedBy = waits ? watermark + 1n : time;
    if (time < this.#earliest) this.#earliest = time;
    if (firedBy < this.#firedBy) this.#firedBy = firedBy;
    this.#hasNew = true;
  }

  /** Whether a timer that has been set in this call must fire before this event. @param {number} at */
  mustWait(at) {
    if (!this.#hasNew || this.#firedBy > this.watermark(at)) return false;
    return this.cause(at) !== EVENT_TIMER || this.#earliest < this.time(at);
  }

  /** @param {number} at a timer */
  isDeleted(at) {
    return (
      this.#deleted.size > 0 && this.#deleted.has(`${this.slot(at)} ${this.cause(at) - EVENT_TIMER} ${this.time(at)}`)
    );
  }
}

/** The state of one key, or that of all keys together. */
export class Owner {
  hasChanged = false;
  /** The event that its changes are dated by. */
  lastChange = -1;
  /** @type {Value[]} */
  pieces = [];
  /** What the function is given. @type {Record<string, Value>} */
  state = {};

  /**
   * @param {Declared} declared
   * @param {StateHost} host
   * @param {number} slot
   * @param {(index: number, slot: number) => Uint8Array | null} stored
   * @param {Owner} [shared] the owner of broadcast state, unless this is it
   */
  constructor({ states }, host, slot, stored, shared) {
    this.host = host;
    this.slot = slot;
    for (let index = 0; index < states.length; index++) {
      const name = states[index][0];
      const { kind, Class, types } = states[index][1];
      if ((kind === "broadcast") === !shared) {
        this.state[name] = new Class(types, this, index, stored(index, slot));
        this.pieces.push(this.state[name]);
      } else if (shared) this.state[name] = shared.state[name];
    }
  }

  /** @param {Changes} changes */
  flush(changes) {
    if (this.lastChange < 0) return;
    changes.event = this.lastChange;
    for (let at = 0; at < this.pieces.length; at++) this.pieces[at].flush(changes);
  }
}

export const BROADCAST_MISUSE = "it changed broadcast state, which only a record of the broadcast input may";

/** @param {Batch} keys @returns {(column: number, slot: number) => Uint8Array | null} */
function cellsOf({ columns }) {
  const starts = columns.map(({ offsets }) => words(offsets));
  return (column, slot) => {
    const start = starts[column][slot];
    const end = starts[column][slot + 1];
    return end > start ? columns[column].values.subarray(start, end) : null;
  };
}

/** @param {Declared} declared @param {StateHost} host @returns {import("./calls.js").Calls} */
export function processCalls(declared, host) {
  const { input, right, key, sides, hooks } = declared;
  const newOutputs = [declared.output, ...sides.map(([, type]) => type)].map(outputs);
  const handlers = /** @type {Handler[]} */ ([declared.run, hooks.onRight, hooks.onTimer, hooks.onTimer]);

  /** @param {Uint8Array | null} bytes */
  function keyOf(bytes) {
    if (!key) throw new Error("it reads `cx.key`, but declares no `key`");
    if (!bytes) throw new Error("a broadcast record has no key");
    // A key's fields come without the byte that would say that it is not null.
    return key.isRecord ? new Reader(bytes).present(key) : new Reader(bytes).value(key);
  }

  /** @param {Value} own @param {Uint8Array} eventBytes @param {Batch} keys @param {Batch} batch @param {bigint} now */
  async function run(own, eventBytes, keys, batch, now) {
    const [events, changes, cell] = [new Events(eventBytes), new Changes(), cellsOf(keys)];
    const stored = key ? (/** @type {number} */ index, /** @type {number} */ slot) => cell(index + 1, slot) : cell;
    const shared = new Owner(declared, host, 0, stored);
    /** @type {Owner[]} */
    const owners = new Array(keys.rows);
    const outs = newOutputs.map((start) => ({ ...start(), parents: /** @type {number[]} */ ([]) }));
    let [at, row, size] = [0, 0, 0];
    const emits = outs.map((out) => (/** @type {Value} */ record) => {
      size += out.emit(record);
      out.parents.push(at);
    });
    const side = Object.fromEntries(sides.map(([name], index) => [name, emits[index + 1]]));
    const cx = new Context(emits[0], side, hooks.onTimer !== undefined, {
      key: () => keyOf(key ? cell(0, events.slot(at)) : null),
      time: () => events.time(at),
      watermark: () => events.watermark(at),
      now: () => now,
      changeTimer(kind, time, isSet) {
        events.noteTimer(at, kind, time, isSet);
        changes.event = at;
        changes.begin(isSet ? SET_TIMER : DELETE_TIMER, kind).wide(time);
        changes.end();
      },
    });

    /** A call's rows are all of one input. @type {Rows | undefined} */
    let rows;
    try {
      for (; at < events.count && size < OUTPUT_BYTES && !events.mustWait(at); at++) {
        const cause = events.cause(at);
        let event;
        if (cause === LEFT || cause === RIGHT) {
          rows ??= new Rows(cause === RIGHT && right ? right : input, batch);
          event = rows.at(row++);
        } else if (!hooks.onTimer || events.isDeleted(at)) continue;
        else event = { kind: TIMER_KINDS[cause - EVENT_TIMER], time: toMillis(events.time(at)) };

        const slot = events.slot(at);
        owners[slot] ??= new Owner(declared, host, slot, stored, shared);
        const owner = owners[slot];
        const handler = handlers[cause];
        const result = handler(event, owner.state, cx, own);
        if (typeof result?.then === "function") await result;

        if (shared.hasChanged) {
          if (cause !== RIGHT) throw new Error(BROADCAST_MISUSE);
          shared.lastChange = at;
          shared.hasChanged = false;
        }
        if (owner.hasChanged) {
          if (owner.lastChange < 0 || events.moment(at) >= events.moment(owner.lastChange)) owner.lastChange = at;
          owner.hasChanged = false;
        }
      }
    } catch (error) {
      throw new Undone(at, error);
    }

    for (let slot = 0; slot < owners.length; slot++) owners[slot]?.flush(changes);
    shared.flush(changes);
    const finished = outs.map(({ finish, parents }) => [finish(), bytesOf(new Int32Array(parents))]);
    return { consumed: at, outputs: finished, changes: changes.finish() };
  }

  return { run };
}
