// Calls to the HTTP API, and the pass that they carry.

const PASS = "weir-pass";

/** How long a read may take before the server counts as lost. A change may take minutes. */
const PATIENCE = 8000;

/** An error as the API gives it. Its `status` is 0 if no answer came. */
export class Problem extends Error {
  /** @param {{ title: string, status: number, detail?: string, place?: string | null }} fields */
  constructor({ title, status, detail, place }) {
    super(title);
    this.status = status;
    this.detail = detail ?? `error: ${title}`;
    this.place = place;
  }

  /** @param {unknown} error */
  static of(error) {
    return error instanceof Problem ? error : new Problem({ title: String(error), status: 0 });
  }
}

export const storedPass = () => localStorage.getItem(PASS);

/** @param {string | null} pass */
export function storePass(pass) {
  if (pass === null) localStorage.removeItem(PASS);
  else localStorage.setItem(PASS, pass);
}

/**
 * A template for a path, in which each value is one encoded piece.
 * @param {TemplateStringsArray} texts
 * @param {(string | number)[]} values
 */
export const path = (texts, ...values) => String.raw(texts, ...values.map(encodeURIComponent));

/**
 * @template T
 * @param {string} method
 * @param {string} route What follows `/v1/`.
 * @param {object} [body] A file, or what is to be sent as JSON.
 * @param {string | null} [credential]
 * @returns {Promise<T>}
 */
export async function call(method, route, body, credential = storedPass()) {
  const isRead = method === "GET";
  const noAnswer = () => {
    const help = isRead
      ? "see whether it is running"
      : "it may have carried out the request, so look before you repeat it";
    const title = "there is no answer from the server";
    throw new Problem({ title, status: 0, detail: `error: ${title}\n  help: ${help}` });
  };
  const response = await fetch(`v1/${route}`, {
    method,
    headers: { authorization: `Bearer ${credential}` },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: isRead ? AbortSignal.timeout(PATIENCE) : null,
  }).catch(noAnswer);
  // A proxy whose server is down answers, but not in JSON.
  const answer = response.status === 204 ? null : await response.json().catch(noAnswer);
  if (!response.ok) throw new Problem(answer);
  return answer;
}
