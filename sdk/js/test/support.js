// A module as the host sees it, called with records in place of columns.

import { Rows, words } from "../src/decode.js";
import { batchOf, bytesOf, NO_BYTES } from "../src/encode.js";
import { serve } from "../src/module.js";

/** @import { Batch, Outcome, StateHost, Value } from "../src/wire.js" */

/** @param {Value} type @param {Value[]} records */
export const batch = (type, records) => batchOf(type, records.map(type.copy));

/** @param {number[]} numbers */
export const indices = (numbers) => bytesOf(new Int32Array(numbers));

/** @param {Value} type @param {Batch} columns */
export function recordsOf(type, columns) {
  const rows = new Rows(type, columns);
  return Array.from({ length: columns.rows }, (_, row) => rows.at(row));
}

/** @param {Value} type @param {Outcome} outcome */
export function plain(type, { consumed, records, parents, failures }) {
  const errors = failures.map((/** @type {Value} */ { row, error }) => [row, error.message]);
  return { consumed, records: type && recordsOf(type, records), parents: [...words(parents)], errors };
}

/**
 * The exports of a module of one function, which has been opened.
 * @param {Value} declared
 * @param {Partial<StateHost>} host
 * @returns {Promise<Value>}
 */
export async function opened(declared, host = {}) {
  const origins = { bundle: "bundle.js", files: [], lines: [] };
  const served = serve({ only: declared }, { read: () => NO_BYTES, lookUp: () => NO_BYTES, ...host }, origins);
  await served.module.open("only", { rows: 1, columns: [] }, { index: 0, count: 1 });
  return served;
}
