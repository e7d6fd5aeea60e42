// A process function's state. The host owns it; these classes hold what one call has read and changed.
//
// They take and give copies. Otherwise a change made in place would last for the rest of a batch and then be lost.

import { CLEAR, encoded, PUT, REMOVE, Reader } from "./encoding.js";
import { asType } from "./types.js";

/**
 * @import { Changes } from "./encoding.js"
 * @import { Type } from "./types.js"
 * @import { StateHost, Value } from "./wire.js"
 * @typedef {{ slot: number, hasChanged: boolean, host: StateHost }} Owner a key, or all keys together
 */

export class StateType {
  /**
   * @param {string} kind
   * @param {typeof ValueState | typeof ListState | typeof MapState} Class
   * @param {Type[]} types
   */
  constructor(kind, Class, types) {
    this.kind = kind;
    this.Class = Class;
    this.types = types.map((type) => asType(type, "what a state holds"));
  }
}

class Piece {
  isCleared = false;

  /**
   * @param {Type[]} types
   * @param {Owner} owner
   * @param {number} index among the function's states
   * @param {Uint8Array | null} stored what the host has sent of it, unless that has been fetched or cleared
   */
  constructor(types, owner, index, stored) {
    this.types = types;
    this.owner = owner;
    this.index = index;
    this.stored = stored;
  }

  clear() {
    this.stored = null;
    this.isCleared = this.owner.hasChanged = true;
  }

  /** What the host has of a list or map and has not yet given. @param {(reader: Reader) => Value} next */
  fetch(next) {
    if (!this.stored) return [];
    const reader = new Reader(this.owner.host.read(this.index, this.owner.slot));
    const all = [];
    while (!reader.isAtEnd) all.push(next(reader));
    this.stored = null;
    return all;
  }
}

class ValueState extends Piece {
  /** @type {Value} */
  value = undefined;
  isDirty = false;

  get() {
    if (this.stored) {
      this.value = new Reader(this.stored).value(this.types[0]);
      this.stored = null;
    }
    return this.value === undefined || this.types[0].isPrimitive ? this.value : this.types[0].copy(this.value);
  }

  /** @param {Value} value */
  set(value) {
    this.value = this.types[0].copy(value);
    this.stored = null;
    this.isDirty = this.owner.hasChanged = true;
  }

  clear() {
    if (!this.stored && this.value === undefined) return;
    super.clear();
    this.value = undefined;
    this.isDirty = true;
  }

  /** @param {Changes} changes */
  flush(changes) {
    if (!this.isDirty) return;
    if (this.value === undefined) changes.begin(CLEAR, this.index);
    else changes.begin(PUT, this.index).value(this.types[0], this.value);
    changes.end();
  }
}

class ListState extends Piece {
  /** @type {Value[]} */
  fetched = [];
  /** @type {Value[]} */
  added = [];

  get isEmpty() {
    return !this.stored && this.fetched.length + this.added.length === 0;
  }

  /** @param {Value} item */
  push(item) {
    this.added.push(this.types[0].copy(item));
    this.owner.hasChanged = true;
  }

  items() {
    const [type] = this.types;
    if (this.stored) this.fetched = this.fetch((reader) => reader.value(type));
    const items = this.fetched.concat(this.added);
    return type.isPrimitive ? items : items.map(type.copy);
  }

  clear() {
    if (this.isEmpty) return;
    super.clear();
    this.fetched = [];
    this.added = [];
  }

  /** @param {Changes} changes */
  flush(changes) {
    if (this.isCleared) changes.begin(CLEAR, this.index).end();
    if (this.added.length === 0) return;
    changes.begin(PUT, this.index);
    for (let at = 0; at < this.added.length; at++) changes.value(this.types[0], this.added[at]);
    changes.end();
  }
}

class MapState extends Piece {
  /**
   * A value is undefined if the key is known to have none.
   * @type {Map<Value, { key: Value, value: Value, isDirty: boolean }>}
   */
  known = new Map();

  /** What is the same for equal keys. @param {Value} key */
  identity(key) {
    return this.types[0].isPrimitive ? key : encoded(this.types[0], key).join();
  }

  /** @param {Value} given */
  entry(given) {
    const key = this.types[0].copy(given);
    const identity = this.identity(key);
    let entry = this.known.get(identity);
    if (!entry) {
      const bytes = this.stored && this.owner.host.lookUp(this.index, this.owner.slot, encoded(this.types[0], key));
      entry = { key, value: bytes?.length ? new Reader(bytes).value(this.types[1]) : undefined, isDirty: false };
      this.known.set(identity, entry);
    }
    return entry;
  }

  /** @param {Value} key */
  get(key) {
    const { value } = this.entry(key);
    return value === undefined ? value : this.types[1].copy(value);
  }

  /** @param {Value} key */
  has(key) {
    return this.entry(key).value !== undefined;
  }

  /** @param {Value} given @param {Value} value */
  set(given, value) {
    const key = this.types[0].copy(given);
    this.known.set(this.identity(key), { key, value: this.types[1].copy(value), isDirty: true });
    this.owner.hasChanged = true;
  }

  /** @param {Value} key */
  delete(key) {
    const entry = this.entry(key);
    if (entry.value === undefined) return false;
    entry.value = undefined;
    entry.isDirty = this.owner.hasChanged = true;
    return true;
  }

  entries() {
    const [keyType, valueType] = this.types;
    for (const [key, value] of this.fetch((reader) => [reader.value(keyType), reader.value(valueType)])) {
      const identity = this.identity(key);
      if (!this.known.has(identity)) this.known.set(identity, { key, value, isDirty: false });
    }
    const present = [...this.known.values()].filter(({ value }) => value !== undefined);
    present.sort((a, b) => compare(a.key, b.key));
    return present.map(({ key, value }) => [keyType.copy(key), valueType.copy(value)]);
  }

  clear() {
    super.clear();
    this.known.clear();
  }

  /** @param {Changes} changes */
  flush(changes) {
    if (this.isCleared) changes.begin(CLEAR, this.index).end();
    for (const { key, value, isDirty } of this.known.values()) {
      if (!isDirty) continue;
      changes.begin(value === undefined ? REMOVE : PUT, this.index).value(this.types[0], key);
      if (value !== undefined) changes.value(this.types[1], value);
      changes.end();
    }
  }
}

/**
 * Orders two values of one type: null first, and lists and records by their parts.
 * @param {Value} a
 * @param {Value} b
 * @returns {number}
 */
function compare(a, b) {
  if (a === null || b === null) return Number(b === null) - Number(a === null);
  if (typeof a !== "object" && typeof a !== "string") return a < b ? -1 : Number(a > b);
  // Text goes by its code points, as in the other languages, and not by UTF-16.
  const [left, right] = [a, b].map((it) =>
    typeof it === "string" ? Array.from(it, (letter) => letter.codePointAt(0)) : Object.values(it),
  );
  for (let at = 0; at < Math.min(left.length, right.length); at++) {
    const order = compare(left[at], right[at]);
    if (order !== 0) return order;
  }
  return left.length - right.length;
}

/** @param {Type} type */
export const valueState = (type) => new StateType("value", ValueState, [type]);
/** @param {Type} item */
export const listState = (item) => new StateType("list", ListState, [item]);
/** @param {Type} key @param {Type} value */
export const mapState = (key, value) => new StateType("map", MapState, [key, value]);
/** @param {Type} key @param {Type} value */
export const broadcastState = (key, value) => new StateType("broadcast", MapState, [key, value]);
