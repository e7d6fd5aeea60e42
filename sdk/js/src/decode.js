// The host's columns to arrays of values, a whole column at a time.

import { fromUtf8 } from "./encoding.js";
import { Mismatch } from "./errors.js";

/**
 * @import { Type } from "./types.js"
 * @import { Batch, Column, Value } from "./wire.js"
 */

/** The bindings give each buffer memory of its own, so it is aligned. @param {Uint8Array} bytes */
export function words(bytes) {
  return new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length >> 2);
}

/** @param {Uint8Array} bytes */
export function wides(bytes) {
  return new BigInt64Array(bytes.buffer, bytes.byteOffset, bytes.length >> 3);
}

/** A batch's records. A value that its type cannot hold is a `Mismatch` in its column, and fails only its row. */
export class Rows {
  #next = 0;
  #wire;
  hasMismatch = false;

  /** @param {Type} type @param {Batch} batch */
  constructor(type, { rows, columns }) {
    this.type = type;
    this.count = rows;
    this.#wire = columns;
    /** The values of each field. */
    this.columns = type.fields.map(([, field]) => (rows === 0 ? [] : this.#column(field, rows)));
  }

  /** Throws if a row has a mismatch. @param {number} row */
  admit(row) {
    const fault = this.#firstMismatch(this.type.fields, this.columns, row);
    if (fault) throw this.type.isRecord ? fault : this.columns[0][row];
  }

  /** A row's record. Its lists and nested records are the same objects each time. @param {number} row */
  at(row) {
    if (this.hasMismatch) this.admit(row);
    return this.type.isRecord ? this.type.assemble(this.columns, row) : this.columns[0][row];
  }

  /** @param {[string, Type][]} fields @param {ArrayLike<Value>[]} columns @param {number} row */
  #firstMismatch(fields, columns, row) {
    const at = columns.findIndex((column) => column[row] instanceof Mismatch);
    return at < 0 ? undefined : columns[at][row].within(fields[at][0]);
  }

  /** @param {Type} type @param {number} rows @returns {ArrayLike<Value>} */
  #column(type, rows) {
    const column = this.#wire[this.#next++];
    const { validity } = column;
    const values = this.#present(type, column, rows);
    if (validity.length === 0) return values;
    const nullable = [];
    for (let row = 0; row < rows; row++) nullable[row] = validity[row >> 3] & (1 << (row & 7)) ? values[row] : null;
    return nullable;
  }

  /** @param {Type} type @param {Column} column @param {number} rows @returns {ArrayLike<Value>} */
  #present(type, { offsets, values }, rows) {
    switch (type.kind) {
      case "string":
      case "json":
        return texts(words(offsets), values, rows);
      case "int64":
      case "timestamp":
        return type.narrow ? this.#numbers(type.narrow, values, rows) : wides(values);
      case "int32":
        return words(values);
      case "float64":
        return new Float64Array(values.buffer, values.byteOffset, rows);
      case "bool":
        return each(rows, (row) => (values[row >> 3] & (1 << (row & 7))) !== 0);
      case "bytes": {
        const starts = words(offsets);
        return each(rows, (row) => new Uint8Array(values.subarray(starts[row], starts[row + 1])));
      }
      case "list":
        return this.#lists(type.children[0][1], words(offsets), rows);
      default:
        return this.#records(type, rows);
    }
  }

  /** @param {(wide: bigint) => number} narrow @param {Uint8Array} bytes @param {number} rows */
  #numbers(narrow, bytes, rows) {
    const halves = words(bytes);
    const exact = wides(bytes);
    const numbers = new Array(rows);
    for (let row = 0, at = 0; row < rows; row++, at += 2) {
      const low = halves[at];
      if (halves[at + 1] === low >> 31) {
        numbers[row] = low;
        continue;
      }
      try {
        numbers[row] = narrow(exact[row]);
      } catch (mismatch) {
        numbers[row] = mismatch;
        this.hasMismatch = true;
      }
    }
    return numbers;
  }

  /** @param {Type} item @param {Int32Array} starts @param {number} rows */
  #lists(item, starts, rows) {
    const items = toArray(this.#column(item, starts[rows]));
    return each(rows, (row) => {
      const list = items.slice(starts[row], starts[row + 1]);
      const at = this.hasMismatch ? list.findIndex((value) => value instanceof Mismatch) : -1;
      return at < 0 ? list : list[at].within(at);
    });
  }

  /** @param {Type} type @param {number} rows */
  #records({ children, assemble }, rows) {
    const columns = children.map(([, field]) => this.#column(field, rows));
    return each(
      rows,
      (row) => (this.hasMismatch && this.#firstMismatch(children, columns, row)) || assemble(columns, row),
    );
  }
}

/** @param {number} rows @param {(row: number) => Value} value */
function each(rows, value) {
  const values = [];
  for (let row = 0; row < rows; row++) values[row] = value(row);
  return values;
}

/** @param {ArrayLike<Value>} column @returns {Value[]} */
export function toArray(column) {
  return Array.isArray(column) ? column : each(column.length, (row) => column[row]);
}

/** @param {Int32Array} starts @param {Uint8Array} bytes @param {number} rows */
function texts(starts, bytes, rows) {
  if (rows === 0) return [];
  // The engine splits a text in native code, but cuts a piece from it slowly. So a zero goes after each value.
  const spaced = new Uint8Array(bytes.length + rows);
  spaced.set(bytes, rows);
  for (let row = 0, start = 0; row < rows; row++) {
    const end = starts[row + 1];
    spaced.copyWithin(start + row, start + rows, end + rows);
    spaced[end + row] = 0;
    start = end;
  }
  const values = fromUtf8.decode(spaced.subarray(0, -1)).split("\0");
  if (values.length === rows) return values;
  return each(rows, (row) => fromUtf8.decode(bytes.subarray(starts[row], starts[row + 1])));
}
