// The word count's functions, written as a user would.

import { flatMap, integer, record, reduce, string } from "weir-sdk";

const Count = record({ word: string, n: integer });

export const split = flatMap(string, Count, (line, emit) => {
  for (const word of line.split(" ")) {
    if (word !== "") emit({ word, n: 1 });
  }
});

export const add_counts = reduce(Count, (total, next) => ({ word: total.word, n: total.n + next.n }));
