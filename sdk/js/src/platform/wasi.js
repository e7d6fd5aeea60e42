// TCP and files in a module. Each call blocks, and drops its handles without waiting for the garbage collector.

import { getDirectories } from "wasi:filesystem/preopens@0.2.12";
import { instanceNetwork } from "wasi:sockets/instance-network@0.2.12";
import { resolveAddresses } from "wasi:sockets/ip-name-lookup@0.2.12";
import { createTcpSocket } from "wasi:sockets/tcp-create-socket@0.2.12";
import { concatenate } from "../encoding.js";

/** @import { Value } from "../wire.js" */

const READ_BYTES = 65536n;
/** The most that WASI takes in one blocking write. */
const WRITE_BYTES = 4096;

/** @param {Value[]} handles */
export function drop(...handles) {
  for (const handle of handles) handle?.[Symbol.dispose ?? Symbol.for("dispose")]();
}

/**
 * Runs `use`, and then drops the handle.
 * @template T
 * @param {Value} handle
 * @param {(handle: Value) => T} use
 */
export function using(handle, use) {
  try {
    return use(handle);
  } finally {
    drop(handle);
  }
}

/** Waits until a resource is ready. @param {Value} resource */
export function wait(resource) {
  using(resource.subscribe(), (pollable) => pollable.block());
}

/**
 * The code of an error from WASI, such as `connection-refused`. Any other is thrown on.
 * @param {Value} error
 * @returns {string}
 */
export function codeOf(error) {
  const { payload } = error;
  if (payload === undefined) throw error;
  if (payload.tag === "last-operation-failed") return using(payload.val, (cause) => cause.toDebugString());
  return payload.tag ?? payload;
}

/**
 * Tries an operation whenever its resource is ready.
 * @param {Value} resource
 * @param {() => Value} attempt
 */
function complete(resource, attempt) {
  for (;;) {
    wait(resource);
    try {
      return attempt();
    } catch (error) {
      if (codeOf(error) !== "would-block") throw error;
    }
  }
}

/**
 * The next bytes of a stream, or none at its end.
 * @param {Value} stream
 * @returns {Uint8Array}
 */
export function readSome(stream) {
  try {
    for (;;) {
      // The bindings run in a realm of their own, whose arrays are no instances of this one's `Uint8Array`.
      const bytes = new Uint8Array(stream.blockingRead(READ_BYTES).buffer);
      if (bytes.length > 0) return bytes;
    }
  } catch (error) {
    if (/** @type {Value} */ (error).payload?.tag === "closed") return new Uint8Array();
    throw error;
  }
}

/** @param {Value} stream */
export function readAll(stream) {
  const parts = [];
  for (let part = readSome(stream); part.length > 0; part = readSome(stream)) parts.push(part);
  return concatenate(parts);
}

/** @param {Value} stream @param {Uint8Array} bytes */
export function writeAll(stream, bytes) {
  for (let at = 0; at < bytes.length; at += WRITE_BYTES)
    stream.blockingWriteAndFlush(bytes.subarray(at, at + WRITE_BYTES));
}

/** @type {Value} */
let network;

/** The instance's one handle to the network. */
function theNetwork() {
  // The bindings name a class for it, which they leave undefined since it has no methods. So it goes into their realm.
  instanceNetwork.constructor("return globalThis")().import_network_0_2_12$Network ??= class {};
  network ??= instanceNetwork();
  return network;
}

/** @param {Value} network @param {string} host */
function addressesOf(network, host) {
  return using(resolveAddresses(network, host), (stream) => {
    const next = () => complete(stream, () => stream.resolveNextAddress());
    const addresses = [];
    for (let address = next(); address; address = next()) addresses.push(address);
    return addresses;
  });
}

/**
 * The socket and streams of the first address that answers.
 * @param {Value} network
 * @param {string} host
 * @param {number} port
 */
function dial(network, host, port) {
  /** @type {unknown} */
  let lastError = { payload: "name-unresolvable" };
  for (const { tag, val: address } of addressesOf(network, host)) {
    let socket = /** @type {Value} */ (undefined);
    try {
      socket = createTcpSocket(tag);
      socket.startConnect(network, { tag, val: { address, port, flowInfo: 0, scopeId: 0 } });
      return [socket, ...complete(socket, () => socket.finishConnect())];
    } catch (error) {
      drop(socket);
      lastError = error;
    }
  }
  throw lastError;
}

/** @param {string} host @param {number} port @returns {Promise<import("../io.js").Socket>} */
export async function connect(host, port) {
  const attempt = (/** @type {() => Value} */ operation) => {
    try {
      return operation();
    } catch (error) {
      throw new Error(`the connection to ${host}:${port} failed: ${codeOf(error)}`);
    }
  };
  const [socket, input, output] = attempt(() => dial(theNetwork(), host, port));
  return {
    read: () => attempt(() => readSome(input)),
    write: (bytes) => attempt(() => writeAll(output, bytes)),
    close: () => drop(input, output, socket),
  };
}

/** A path's names, after an empty one if it is absolute. @param {string} path */
function namesOf(path) {
  return path.split("/").filter((name, at) => name !== "." && (name !== "" || at === 0));
}

/** @param {string} path @returns {Uint8Array} */
export function readBytes(path) {
  const names = namesOf(path);
  /** @type {[Value, string][]} */
  const preopened = getDirectories();
  const folders = preopened.map(([handle, name]) => ({ handle, names: namesOf(name) }));
  try {
    const [nearest] = folders
      .filter((folder) => (folder.names[0] === "") === (names[0] === ""))
      .filter((folder) => folder.names.every((name, at) => name === names[at]))
      .sort((a, b) => b.names.length - a.names.length);
    if (!nearest) throw new Error(`cannot read \`${path}\`: it is in no folder that the step's \`allow.read\` lists`);
    const within = names.slice(nearest.names.length).join("/") || ".";
    const file = nearest.handle.openAt({ symlinkFollow: true }, within, {}, { read: true });
    return using(file, () => using(file.readViaStream(0n), readAll));
  } catch (error) {
    throw new Error(`cannot read \`${path}\`: ${codeOf(error)}`);
  } finally {
    for (const { handle } of folders) drop(handle);
  }
}
