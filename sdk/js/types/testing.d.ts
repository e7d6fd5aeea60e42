// What `weir-sdk/testing` offers: running functions under Node, with the checks of types that they get in a job.

import type { Declared, Subtask, Timer } from "./index.js";

export interface Settings<Config> {
  config?: Config;
  /** The first of one, unless given. */
  subtask?: Subtask;
}

/**
 * Opens a function, runs it on the records, closes it, and gives what it has emitted. The first error is thrown.
 * A reducer's records all have one key. A window function takes `{ key, start, end, records }` for each window.
 */
export function run<In, Out, Config>(
  declared: Declared<"map" | "filter" | "flat-map" | "reduce" | "partition" | "window" | "sink", In, Out, Config>,
  records: NoInfer<In>[],
  settings?: Settings<NoInfer<Config>> & { partitions?: number },
): Promise<Out[]>;

/** Opens a source, calls it once from a position, and closes it. The next position is null if it has ended. */
export function read<Position, Out, Config>(
  declared: Declared<"source", Position, Out, Config>,
  position: NoInfer<Position> | null,
  settings?: Settings<NoInfer<Config>>,
): Promise<{ records: Out[]; position: Position | null }>;

/** A process function with the state and timers of one key. */
export interface Trial<In, Out, States, Sides, Right> {
  readonly state: States;
  readonly emitted: Out[];
  readonly side: { [N in keyof Sides]: Sides[N][] };
  /** Those that are set, the earliest first. */
  readonly timers: Timer[];
  /** `time` is the record's event time. */
  send(record: In, time?: number): Promise<void>;
  sendRight(record: Right, time?: number): Promise<void>;
  /** Moves the watermark and the clock, which starts at 0, and fires the timers that are then due. */
  advanceTo(time: number): Promise<void>;
}

export function start<In, Out, Config, Key, States, Sides, Right>(
  declared: Declared<"process", In, Out, Config, { key: Key; state: States; sides: Sides; right: Right }>,
  settings?: Settings<NoInfer<Config>> & { key?: NoInfer<Key> },
): Promise<Trial<In, Out, States, Sides, Right>>;
