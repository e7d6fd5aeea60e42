// The suite's records.

import type { Type } from "weir-sdk";
import { bool, bytes, float64, int32, int64, json, list, optional, record, string, timestamp64 } from "weir-sdk";

/** Every type, with `each` around each field and item. */
function everything(each: <T>(type: Type<T>) => Type<T | null>) {
  const place = each(record({ city: each(string), zip: optional(int32) }));
  return record({
    flag: each(bool),
    small: each(int32),
    big: each(int64),
    ratio: each(float64),
    text: each(string),
    data: each(bytes),
    at: each(timestamp64),
    doc: each(json),
    tags: each(list(each(string))),
    grid: each(list(each(list(each(int64))))),
    place,
    stops: each(list(place)),
  });
}

export const Whole = everything((type) => type);
export const Sparse = everything(optional);
export const Count = record({ word: string, n: int64 });
export const Note = record({ word: string, text: string });
