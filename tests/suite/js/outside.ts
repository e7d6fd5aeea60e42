// The source, the sink, and the functions that reach out.

import { ended, int32, int64, map, record, sink, source, string } from "weir-sdk";
import { connect, readText } from "weir-sdk/io";

export const count_up = source(int64, int64, {
  config: record({ to: int64 }),
  open: ({ to }, { index, count }) => ({ to, first: BigInt(index || count), step: BigInt(count) }),
  run(last, emit, { to, first, step }) {
    let next = last === null ? first : last + step;
    for (let given = 0; given < 100 && next <= to; given++, next += step) emit(next);
    return next > to ? ended : next - step;
  },
});

export const collect = sink(int64, {
  open: (): bigint[] => [],
  run(value, held) {
    if (value < 0n) throw new RangeError("negative value");
    if (value === 13n) throw new Error("crashed on purpose");
    held.push(value);
  },
  flush(held) {
    for (const value of held.splice(0)) console.log(`delivered ${value}`);
  },
});

async function bodyOf(url: string, options?: RequestInit): Promise<string> {
  const response = await fetch(url, options);
  if (response.status !== 200) throw new Error(`status ${response.status}`);
  return response.text();
}

const get = map(string, string, (url) => bodyOf(url));

export { get as fetch };

export const post = map(record({ url: string, body: string }), string, ({ url, body }) =>
  bodyOf(url, { method: "POST", headers: { "x-suite": "yes" }, body }),
);

export const ask = map(string, string, {
  config: record({ host: string, port: int32 }),
  open: ({ host, port }) => connect(host, port),
  async run(line, connection) {
    await connection.write(`${line}\n`);
    return connection.readLine();
  },
  close: (connection) => connection.close(),
});

export const contents = map(string, string, (path) => readText(path));
