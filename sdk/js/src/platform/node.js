// TCP and files under Node, for tests.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createConnection } from "node:net";
import { promisify } from "node:util";

/** @param {string} host @param {number} port @returns {Promise<import("../io.js").Socket>} */
export async function connect(host, port) {
  const socket = createConnection(port, host);
  await once(socket, "connect");
  // The next read or write reports it.
  socket.on("error", () => {});
  const chunks = socket[Symbol.asyncIterator]();
  return {
    read: async () => new Uint8Array((await chunks.next()).value ?? 0),
    write: (bytes) => promisify(socket.write.bind(socket))(bytes),
    close: () => socket.destroy(),
  };
}

/** @param {string} path @returns {Uint8Array} */
export function readBytes(path) {
  return new Uint8Array(readFileSync(path));
}
