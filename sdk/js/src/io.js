// TCP and files, on top of WASI in a module and of Node in a test. `types/io.d.ts` describes them.

import * as platform from "#platform";
import { concatenate, fromUtf8, toUtf8 } from "./encoding.js";
import { show } from "./errors.js";

/**
 * What a platform makes of a TCP connection. `read` gives nothing once the other side has closed.
 * @typedef {object} Socket
 * @property {() => Uint8Array | Promise<Uint8Array>} read
 * @property {(bytes: Uint8Array) => unknown} write
 * @property {() => void} close
 */

const NEWLINE = 10;

class Connection {
  #socket;
  #peer;
  #isClosed = false;
  /** What has come and has not been asked for. @type {Uint8Array} */
  #unread = new Uint8Array();

  /** @param {Socket} socket @param {string} peer */
  constructor(socket, peer) {
    this.#socket = socket;
    this.#peer = peer;
  }

  /** @param {string | Uint8Array} data */
  async write(data) {
    if (typeof data !== "string" && !(data instanceof Uint8Array)) {
      throw new TypeError(`what is written must be a string or a Uint8Array, but is ${show(data)}`);
    }
    await this.#open().write(typeof data === "string" ? toUtf8.encode(data) : data);
  }

  async read() {
    return this.#unread.length > 0 ? this.#take(this.#unread.length) : this.#open().read();
  }

  /** @param {number} length */
  async readExactly(length) {
    if (!Number.isSafeInteger(length) || length < 0) throw new RangeError(`${show(length)} is not a length`);
    while (this.#unread.length < length) await this.#receive();
    return this.#take(length);
  }

  async readLine() {
    let end = this.#unread.indexOf(NEWLINE);
    while (end < 0) {
      const searched = this.#unread.length;
      await this.#receive();
      end = this.#unread.indexOf(NEWLINE, searched);
    }
    const line = fromUtf8.decode(this.#take(end + 1));
    return line.slice(0, line.endsWith("\r\n") ? -2 : -1);
  }

  close() {
    if (!this.#isClosed) this.#socket.close();
    this.#isClosed = true;
  }

  #open() {
    if (this.#isClosed) throw new Error(`the connection to ${this.#peer} is used after its \`close\``);
    return this.#socket;
  }

  async #receive() {
    const more = await this.#open().read();
    if (more.length === 0) throw new Error(`${this.#peer} has closed the connection`);
    this.#unread = this.#unread.length === 0 ? more : concatenate([this.#unread, more]);
  }

  /** @param {number} length */
  #take(length) {
    const taken = this.#unread.slice(0, length);
    this.#unread = this.#unread.subarray(length);
    return taken;
  }
}

/** @param {string} host @param {number} port */
export async function connect(host, port) {
  if (typeof host !== "string" || !Number.isInteger(port) || port < 1 || port > 65535) {
    throw new TypeError(`\`connect\` takes a host and a port from 1 to 65535, but got ${show(host)} and ${show(port)}`);
  }
  return new Connection(await platform.connect(host, port), `${host}:${port}`);
}

export const { readBytes } = platform;

/** @param {string} path */
export function readText(path) {
  const bytes = readBytes(path);
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Error(`\`${path}\` is not UTF-8: read it with \`readBytes\``);
  }
}
