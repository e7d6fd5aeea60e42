// The functions of `job.yaml`. Each has the name that it is exported by.

import { flatMap, integer, record, reduce, string } from "weir-sdk";

const Count = record({ word: string, n: integer });

export const split = flatMap(string, Count, (line, emit) => {
  for (const word of line.toLowerCase().split(/\s+/)) {
    if (word !== "") emit({ word, n: 1 });
  }
});

export const add = reduce(Count, (total, next) => ({ word: total.word, n: total.n + next.n }));
