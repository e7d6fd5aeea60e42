// The functions of every SDK.

import {
  filter,
  flatMap,
  int64,
  key,
  map,
  optional,
  partition,
  record,
  reduce,
  string,
  TemporaryError,
} from "weir-sdk";
import { Count, Note, Sparse, Whole } from "./records.ts";

export function remainder(number: bigint, divisor: bigint): bigint {
  return ((number % divisor) + divisor) % divisor;
}

export const echo = map(Whole, Whole, (whole) => whole);

export const echo_sparse = map(Sparse, Sparse, (sparse) => sparse);

export const negate = map(int64, int64, (number) => {
  if (number === -(2n ** 63n)) throw new RangeError("cannot negate");
  return -number;
});

export const parse = map(string, int64, (text) => {
  if (text === "later") throw new TemporaryError("try later");
  if (text === "crash") throw new Error("crashed on purpose");
  if (!/^[0-9]{1,9}$/.test(text)) throw new Error(`not a number: ${text}`);
  return BigInt(text);
});

export const is_even = filter(int64, (number) => number % 2n === 0n);

export const within = filter(int64, {
  config: record({ least: int64, most: optional(int64) }),
  run: (number, { least, most }) => number >= least && (most === null || number <= most),
});

export const words = flatMap(string, Count, (line, emit) => {
  for (const word of line.split(" ")) {
    if (word === "!") throw new Error("bad word");
    if (word !== "") emit({ word, n: 1n });
  }
});

export const copies = flatMap(int64, int64, (n, emit) => {
  for (let made = 0n; made < n; made++) emit(n);
});

// It changes its total before it fails, which must not show.
export const add = reduce(Count, (total, next) => {
  total.n += next.n;
  if (next.n < 0n) throw new RangeError("negative count");
  return total;
});

export const concatenate = reduce(Note, (total, next) => ({ ...total, text: total.text + next.text }));

export const last_digit = key(int64, int64, (number) => remainder(number, 10n));

export const by_remainder = partition(int64, (number, partitions) => Number(remainder(number, BigInt(partitions))));

export const label = map(int64, string, {
  config: record({ prefix: string }),
  open({ prefix }, { index, count }) {
    if (prefix === "") throw new Error("empty prefix");
    return { heading: `${prefix} ${index}/${count}`, seen: 0 };
  },
  run(number, own) {
    own.seen++;
    return `${own.heading} ${number}`;
  },
  close: ({ seen }) => console.log(`closed after ${seen}`),
});
