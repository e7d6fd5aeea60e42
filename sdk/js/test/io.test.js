// A connection's reads, against a local server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { connect } from "weir-sdk/io";

test("lines and lengths are read across packets, and an early end is an error", async (context) => {
  const server = createServer((socket) => {
    socket.write(Buffer.from([0x61, 0x0a, 0xc3]));
    socket.once("data", () => socket.end(Buffer.from([0xa9, 0x0d, 0x0a, 1, 2, 3])));
  }).listen(0, "127.0.0.1");
  context.after(() => server.close());
  await once(server, "listening");
  const connection = await connect("127.0.0.1", /** @type {import("node:net").AddressInfo} */ (server.address()).port);
  assert.equal(await connection.readLine(), "a");
  await connection.write("more");
  assert.equal(await connection.readLine(), "é");
  assert.deepEqual(await connection.readExactly(2), new Uint8Array([1, 2]));
  await assert.rejects(connection.readLine(), /has closed the connection/);
  connection.close();
  await assert.rejects(connection.write("late"), /after its `close`/);
});
