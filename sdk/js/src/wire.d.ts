// The records of `wit/functions.wit`, as they reach the SDK.

/** A user's value. Its type is known only at run time, by its `Type`. */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type Value = any;

export interface Field {
  name: string;
  kind: string;
  optional: boolean;
  children: number;
}

export interface Column {
  validity: Uint8Array;
  offsets: Uint8Array;
  values: Uint8Array;
}

export interface Batch {
  rows: number;
  columns: Column[];
}

/** `error` is what was thrown. It is put into words only as it leaves the module. */
export interface Failure {
  row: number;
  error: unknown;
}

export interface Outcome {
  consumed: number;
  records: Batch;
  parents: Uint8Array;
  failures: Failure[];
}

export interface StateHost {
  read(state: number, slot: number): Uint8Array;
  lookUp(state: number, slot: number, key: Uint8Array): Uint8Array;
}
