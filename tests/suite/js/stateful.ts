// The functions with state, timers and windows.

import type { ListState, MapState, ValueState } from "weir-sdk";
import {
  broadcastState,
  int64,
  list,
  listState,
  mapState,
  migrate,
  process,
  record,
  string,
  timestamp,
  valueState,
  window,
} from "weir-sdk";
import { remainder } from "./plain.ts";
import { Count, Note } from "./records.ts";

interface Memory {
  value: ValueState<bigint>;
  list: ListState<bigint>;
  map: MapState<bigint, string>;
}

// The suite expects values as Rust prints them.
const printOption = (text: string | undefined) => (text === undefined ? "None" : `Some(${text})`);
const printList = (items: unknown[]) => `[${items.join(", ")}]`;

function show(key: string, memory: Memory): string {
  const entries = memory.map.entries().map(([number, text]) => `(${number}, "${text}")`);
  const value = printOption(memory.value.get()?.toString());
  return `${key} has ${value} ${printList(memory.list.items())} ${printList(entries)}`;
}

export const obey = process(record({ act: string, n: int64 }), string, {
  key: string,
  state: { value: valueState(int64), list: listState(int64), map: mapState(int64, string) },
  run({ act, n }, memory, cx) {
    const later = cx.time + Number(n);
    switch (act) {
      case "add":
        return memory.value.set((memory.value.get() ?? 0n) + n);
      case "forget":
        return memory.value.clear();
      case "push":
        return memory.list.push(n);
      case "take":
        cx.emit(`took ${printList(memory.list.items())}`);
        return memory.list.clear();
      case "put":
        return memory.map.set(n % 4n, `${n}`);
      case "remove":
        cx.emit(`removed ${printOption(JSON.stringify(memory.map.get(n % 4n)))}`);
        return memory.map.delete(n % 4n);
      case "clear":
        return memory.map.clear();
      case "set":
        return cx.setTimer("event", later);
      case "delete":
        return cx.deleteTimer("event", later);
      case "show":
        return cx.emit(show(cx.key, memory));
      default:
        memory.list.push(-1n);
        cx.setTimer("event", later);
        cx.emit("never seen");
        throw new Error(act === "fail" ? "told to fail" : `no such act: ${act}`);
    }
  },
  onTimer({ time }, memory, cx) {
    const phase = remainder(BigInt(time), 9n);
    if (phase === 0n) cx.setTimer("event", time + 2);
    if (phase === 3n) cx.setTimer("event", time - 2);
    if (phase === 4n) cx.deleteTimer("event", time + 1);
    if (phase === 5n) memory.list.push(BigInt(time));
    if (phase === 6n) throw new Error("a bad time");
    cx.emit(show(cx.key, memory));
  },
});

export const scale = process(Count, Count, {
  right: Count,
  state: { factors: broadcastState(string, int64) },
  sides: { unknown: string },
  run({ word, n }, { factors }, cx) {
    const factor = factors.get(word);
    if (factor === undefined) cx.side.unknown(word);
    else cx.emit({ word, n: n * factor });
  },
  onRight: ({ word, n }, { factors }) => factors.set(word, n),
});

export const summarise = window(
  Count,
  record({ word: string, start: timestamp, end: timestamp, counts: list(int64) }),
  {
    key: string,
    run: ({ key, start, end }, records, emit) => emit({ word: key, start, end, counts: records.map(({ n }) => n) }),
  },
);

export const to_count = migrate(Note, Count, ({ word, text }) => ({ word, n: BigInt(text.length) }));
