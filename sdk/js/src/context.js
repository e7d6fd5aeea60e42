// What a process function has beside its state: its outputs, its key, the time and timers.

import { show } from "./errors.js";
import { LEAST, timestamp, toMillis, widen } from "./types.js";

/**
 * @import { Value } from "./wire.js"
 * @typedef {(record: Value) => void} Emit
 */

/** The kinds of timer, by their number in the contract. */
export const TIMER_KINDS = /** @type {const} */ (["event", "processing"]);

/**
 * What the context shows. Whoever runs the function keeps it up to date.
 * @typedef {object} Surroundings
 * @property {() => Value} key
 * @property {() => bigint} time
 * @property {() => bigint} watermark
 * @property {() => bigint} now
 * @property {(kind: number, time: bigint, isSet: boolean) => void} changeTimer
 */

export class Context {
  #around;
  #hasTimers;

  /** @param {Emit} emit @param {Record<string, Emit>} side @param {boolean} hasTimers @param {Surroundings} around */
  constructor(emit, side, hasTimers, around) {
    this.emit = emit;
    this.side = side;
    this.#hasTimers = hasTimers;
    this.#around = around;
  }

  get key() {
    return this.#around.key();
  }

  get hasTime() {
    return this.#around.time() !== LEAST;
  }

  get time() {
    const time = this.#around.time();
    if (time === LEAST) throw new Error("the record has no event time: give its source an `event_time`");
    return toMillis(time);
  }

  get watermark() {
    return toMillis(this.#around.watermark());
  }

  get now() {
    return toMillis(this.#around.now());
  }

  /** @param {Value} kind @param {number} time */
  setTimer(kind, time) {
    this.#changeTimer(kind, time, true);
  }

  /** @param {Value} kind @param {number} time */
  deleteTimer(kind, time) {
    this.#changeTimer(kind, time, false);
  }

  /** @param {Value} kind @param {number} time @param {boolean} isSet */
  #changeTimer(kind, time, isSet) {
    const number = TIMER_KINDS.indexOf(kind);
    if (number < 0) throw new TypeError(`a timer's kind must be "event" or "processing", but is ${show(kind)}`);
    if (!this.#hasTimers) throw new Error("it uses a timer, but has no `onTimer`");
    this.#around.changeTimer(number, widen(timestamp.copy(time)), isSet);
  }
}
