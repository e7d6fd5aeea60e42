// `fetch` for a module. It takes the place of the engine's, which is made for instances that serve one request.
// This one follows redirects, blocks until it has the whole body, and drops each handle to the host at once.

import { handle } from "wasi:http/outgoing-handler@0.2.12";
import { Fields, OutgoingBody, OutgoingRequest } from "wasi:http/types@0.2.12";
import { codeOf, drop, readAll, using, wait, writeAll } from "./wasi.js";

/**
 * @import { Value } from "../wire.js"
 * @typedef {{ url: URL, method: string, headers: Headers, body: Uint8Array | null }} Outgoing
 * @typedef {{ status: number, headers: [string, string][], body: Uint8Array<ArrayBuffer> }} Incoming
 */

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const WITHOUT_BODY = [204, 205, 304];
const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"];
/** The host sets these itself, and refuses a request that has them. */
const HOSTS_OWN =
  /^(host|connection|keep-alive|transfer-encoding|upgrade|content-length|proxy-(connection|auth\w+)|http2-settings)$/;

/** What a `result` of WASI's holds. The bindings throw only for an outermost one. @param {Value} result */
function unwrap({ tag, val }) {
  if (tag === "err") throw Object.assign(new Error(), { payload: val });
  return val;
}

/** @param {Outgoing} outgoing */
function requestOf({ url, method, headers, body }) {
  const fields = [...headers].filter(([name]) => !HOSTS_OWN.test(name));
  if (body) fields.push(["content-length", String(body.length)]);
  // A header's characters are its bytes.
  const toBytes = (/** @type {string} */ text) => new Uint8Array(text.split("").map((it) => it.charCodeAt(0)));
  const request = new OutgoingRequest(Fields.fromList(fields.map(([name, value]) => [name, toBytes(value)])));
  request.setMethod(METHODS.includes(method) ? { tag: method.toLowerCase() } : { tag: "other", val: method });
  request.setScheme({ tag: url.protocol === "https:" ? "HTTPS" : "HTTP" });
  request.setAuthority(url.host);
  request.setPathWithQuery(url.pathname + url.search);
  return request;
}

/** @param {Value} body @param {Uint8Array | null} bytes */
function send(body, bytes) {
  try {
    if (bytes) using(body.write(), (stream) => writeAll(stream, bytes));
  } catch (error) {
    // The server may have answered early, and if it has not, the response says why.
    codeOf(error);
    return drop(body);
  }
  OutgoingBody.finish(body, undefined);
}

/** @param {Outgoing} outgoing @returns {Incoming} */
function exchange(outgoing) {
  const request = requestOf(outgoing);
  const body = request.body();
  let future;
  try {
    future = handle(request, undefined);
  } catch (error) {
    drop(body);
    throw error;
  }
  return using(future, (future) => {
    send(body, outgoing.body);
    wait(future);
    return using(unwrap(unwrap(future.get())), (response) => ({
      status: response.status(),
      headers: using(response.headers(), (fields) => fields.entries()).map(
        (/** @type {[string, number[]]} */ [name, bytes]) => [name, String.fromCharCode.apply(null, bytes)],
      ),
      body: using(response.consume(), (body) => using(body.stream(), readAll)),
    }));
  });
}

/** @param {Outgoing} outgoing */
function attempt(outgoing) {
  const { protocol, origin } = outgoing.url;
  if (protocol !== "http:" && protocol !== "https:") throw new TypeError(`fetch cannot use \`${protocol}\``);
  try {
    return exchange(outgoing);
  } catch (error) {
    throw new TypeError(`fetch from ${origin} failed: ${codeOf(error)}`);
  }
}

/**
 * The request that follows a redirect.
 * @param {Outgoing} last
 * @param {number} status
 * @param {string} location
 * @returns {Outgoing}
 */
function redirected(last, status, location) {
  const next = { ...last, url: new URL(location, last.url), headers: new Headers(last.headers) };
  if (next.url.origin !== last.url.origin) for (const name of ["authorization", "cookie"]) next.headers.delete(name);
  if (status === 303 ? last.method === "HEAD" : status > 303 || last.method !== "POST") return next;
  for (const part of ["type", "encoding", "language", "location"]) next.headers.delete(`content-${part}`);
  return { ...next, method: "GET", body: null };
}

/** @param {RequestInfo | URL} input @param {RequestInit} [options] */
export async function fetch(input, options) {
  options?.signal?.throwIfAborted();
  const request = new Request(input, options);
  const { method, headers } = request;
  const body = method === "GET" || method === "HEAD" ? null : new Uint8Array(await request.arrayBuffer());
  /** @type {Outgoing} */
  let outgoing = { url: new URL(request.url), method, headers, body };
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const { status, headers, body } = attempt(outgoing);
    const location = headers.find(([name]) => name === "location")?.[1];
    if (location === undefined || !REDIRECTS.includes(status) || options?.redirect === "manual") {
      const response = new Response(WITHOUT_BODY.includes(status) ? null : body, { status, headers });
      return Object.defineProperties(response, {
        url: { value: outgoing.url.href },
        redirected: { value: redirects > 0 },
      });
    }
    if (options?.redirect === "error") throw new TypeError(`fetch from ${outgoing.url.origin} was redirected`);
    outgoing = redirected(outgoing, status, location);
  }
  throw new TypeError(`fetch was redirected more than ${MAX_REDIRECTS} times`);
}
