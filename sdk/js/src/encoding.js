// Values as the bytes of state, which `wit/functions.wit` lays out.

import { Mismatch } from "./errors.js";
import { widen } from "./types.js";

/**
 * @import { Type } from "./types.js"
 * @import { Value } from "./wire.js"
 */

export const toUtf8 = new TextEncoder();
// By default a decoder drops a byte order mark, which here is a part of some value.
export const fromUtf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {Uint8Array[]} parts */
export function concatenate(parts) {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export class Reader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  get isAtEnd() {
    return this.at === this.view.byteLength;
  }

  /** @param {Type} type @returns {Value} */
  value(type) {
    if (this.view.getUint8(this.at++) !== 0) return this.present(type);
    if (type.optional) return null;
    throw new Mismatch("in the key or the state is null, but is not declared as optional");
  }

  /**
   * A value, past the byte that says that it is not null.
   * @param {Type} type
   * @returns {Value}
   */
  present(type) {
    const { view, at } = this;
    switch (type.kind) {
      case "int64":
      case "timestamp": {
        const wide = view.getBigInt64(at, true);
        this.at += 8;
        return type.narrow ? type.narrow(wide) : wide;
      }
      case "int32":
        this.at += 8;
        return view.getInt32(at, true);
      case "float64":
        this.at += 8;
        return view.getFloat64(at, true);
      case "bool":
        return view.getUint8(this.at++) !== 0;
      case "struct":
        return type.assemble(
          type.children.map(([, field]) => [this.value(field)]),
          0,
        );
      case "list":
        this.at += 4;
        return new Array(view.getUint32(at, true)).fill(null).map(() => this.value(type.children[0][1]));
      default: {
        const bytes = new Uint8Array(view.buffer, view.byteOffset + at + 4, view.getUint32(at, true));
        this.at += 4 + bytes.length;
        return type.kind === "bytes" ? new Uint8Array(bytes) : fromUtf8.decode(bytes);
      }
    }
  }
}

export class Writer {
  length = 0;
  bytes = new Uint8Array(64);
  view = new DataView(this.bytes.buffer);

  /** Adds room, which may replace `bytes` and `view`, and gives its start. @param {number} length */
  claim(length) {
    const at = this.length;
    this.length += length;
    if (this.length > this.bytes.length) {
      const larger = new Uint8Array(2 * this.length);
      larger.set(this.bytes);
      this.bytes = larger;
      this.view = new DataView(larger.buffer);
    }
    return at;
  }

  /** @param {Type} type @param {Value} value one that `type.copy` has given */
  value(type, value) {
    const flag = this.claim(1);
    if (value === null) return;
    this.bytes[flag] = 1;
    switch (type.kind) {
      case "int32":
      case "int64":
      case "timestamp":
        return this.wide(widen(value));
      case "float64":
        this.claim(8);
        return this.view.setFloat64(flag + 1, value, true);
      case "bool":
        this.claim(1);
        return this.view.setUint8(flag + 1, value ? 1 : 0);
      case "struct":
        return type.children.forEach(([name, field]) => void this.value(field, value[name]));
      case "list":
        this.claim(4);
        this.view.setUint32(flag + 1, value.length, true);
        for (let at = 0; at < value.length; at++) this.value(type.children[0][1], value[at]);
        return;
      default: {
        const bytes = type.kind === "bytes" ? value : toUtf8.encode(value);
        this.claim(4 + bytes.length);
        this.view.setUint32(flag + 1, bytes.length, true);
        this.bytes.set(bytes, flag + 5);
      }
    }
  }

  /** @param {bigint} value */
  wide(value) {
    const at = this.claim(8);
    this.view.setBigInt64(at, value, true);
  }

  finish() {
    return new Uint8Array(this.bytes.buffer, 0, this.length);
  }
}

/** @param {Type} type @param {Value} value */
export function encoded(type, value) {
  const writer = new Writer();
  writer.value(type, value);
  return writer.finish();
}

export const [CLEAR, PUT, REMOVE, SET_TIMER, DELETE_TIMER] = [0, 1, 2, 3, 4];

/** A call's changes to state and timers. What is written between `begin` and `end` is a change's data. */
export class Changes extends Writer {
  event = 0;
  start = 0;

  /** @param {number} edit @param {number} state */
  begin(edit, state) {
    const at = this.claim(10);
    this.bytes[at] = edit;
    this.bytes[at + 1] = state;
    this.view.setUint32(at + 2, this.event, true);
    this.start = this.length;
    return this;
  }

  end() {
    this.view.setUint32(this.start - 4, this.length - this.start, true);
  }
}
