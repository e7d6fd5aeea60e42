// How pages keep up with the server, and ask things of it.

/** @import { LogLine, Logs } from "./types.js" */
import { call, Problem } from "./api.js";
import { useEffect, useRef, useState } from "./vendor/libraries.js";

/** Tells every poll not to wait for its turn. */
const CHANGED = "weir-changed";

/**
 * Does `work` now, and then on the second after each `interval`, but not while the page is hidden.
 * @param {(isCurrent: () => boolean) => Promise<void>} work
 * @param {unknown[]} inputs It starts anew when one changes.
 * @param {number} interval
 */
function useRepeated(work, inputs, interval = 1000) {
  useEffect(() => {
    const end = new AbortController();
    let wake = () => {};
    document.addEventListener("visibilitychange", () => wake(), end);
    document.addEventListener(CHANGED, () => wake(), end);
    const repeat = async () => {
      while (!end.signal.aborted) {
        const woken = Promise.withResolvers();
        wake = () => woken.resolve(null);
        if (!document.hidden) await work(() => !end.signal.aborted);
        // Polls that are answered together are drawn together.
        const timer = setTimeout(wake, interval - (Date.now() % 1000));
        await woken.promise;
        clearTimeout(timer);
      }
    };
    repeat();
    return () => end.abort();
  }, inputs);
}

/**
 * A route's latest answer. It stays while the server cannot be reached.
 * @template T
 * @param {string} route
 * @param {number} [interval]
 * @returns {{ data?: T, problem?: Problem }}
 */
export function usePolled(route, interval) {
  const [state, setState] = useState(/** @type {{ route?: string, data?: T, problem?: Problem }} */ ({}));
  const poll = async (/** @type {() => boolean} */ isCurrent) => {
    try {
      const data = await call("GET", route);
      if (isCurrent()) setState({ route, data });
    } catch (error) {
      const problem = Problem.of(error);
      const isKept = (/** @type {typeof state} */ old) => problem.status === 0 && old.route === route;
      if (isCurrent()) setState((old) => ({ route, problem, data: isKept(old) ? old.data : undefined }));
    }
  };
  useRepeated(poll, [route], interval);
  return state.route === route ? state : {};
}

/**
 * The last lines of a log or a sample.
 * @param {string} route Up to where the query's `from` can follow.
 * @param {number} most
 * @param {boolean} isFollowing
 */
export function useLines(route, most, isFollowing) {
  const [lines, setLines] = useState(/** @type {LogLine[] | undefined} */ (undefined));
  const next = useRef(0);
  const poll = async (/** @type {() => boolean} */ isCurrent) => {
    if (!isFollowing) return;
    // The page that it is on says what is wrong with the job or the server.
    const logs = /** @type {Logs | null} */ (await call("GET", `${route}from=${next.current}`).catch(() => null));
    if (!logs || !isCurrent()) return;
    next.current = logs.next;
    setLines((old) => (old && logs.lines.length === 0 ? old : [...(old ?? []), ...logs.lines].slice(-most)));
  };
  useRepeated(poll, [isFollowing]);
  return lines;
}

/** One request at a time, with what has come of it. */
export function useAction() {
  const [state, setState] = useState(/** @type {{ isBusy?: boolean, problem?: Problem }} */ ({}));
  /** @param {() => Promise<unknown>} work */
  const run = async (work) => {
    if (state.isBusy) return;
    setState({ isBusy: true });
    await work().then(
      () => setState({}),
      (error) => setState({ problem: Problem.of(error) }),
    );
    document.dispatchEvent(new Event(CHANGED));
  };
  return { ...state, run };
}

/**
 * Takes a file that is dropped anywhere on the page, and says whether one is being held over it.
 * @param {(file: File) => void} onFile
 */
export function useDrop(onFile) {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const end = new AbortController();
    const handle = (/** @type {DragEvent} */ event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover");
      if (event.type === "drop" && event.dataTransfer.files[0]) onFile(event.dataTransfer.files[0]);
    };
    for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
      document.addEventListener(type, handle, end);
    }
    return () => end.abort();
  }, []);
  return isOver;
}
