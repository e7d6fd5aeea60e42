// Numbers and times, for a person.

/** @import { Job } from "./types.js" */

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { dateStyle: "medium" });

/** Stands where there is no value. */
export const NONE = "–";

/** @param {number} number */
export const count = (number) => whole.format(number);

/** @param {number} number */
export const rounded = (number) => compact.format(Math.round(number * 10) / 10);

/** @param {number} perSecond */
export const rate = (perSecond) => `${rounded(perSecond)}/s`;

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${short.format(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${short.format(Math.round(seconds * 1e4) / 10)} ms`;
  if (seconds < 120) return `${short.format(seconds)} s`;
  return seconds < 7200 ? `${short.format(seconds / 60)} min` : `${short.format(seconds / 3600)} h`;
}

/**
 * In the browser's zone, with the day unless it is today.
 * @param {string | number} when
 */
export function time(when) {
  const date = new Date(when);
  return date.toDateString() === new Date().toDateString()
    ? clock.format(date)
    : `${day.format(date)} ${clock.format(date)}`;
}

/**
 * In UTC, as records have it. One beyond the calendar stays a number.
 * @param {number | null | undefined} milliseconds
 */
export function eventTime(milliseconds) {
  return milliseconds == null ? NONE : (new Date(milliseconds).toJSON() ?? count(milliseconds));
}

/** @param {Record<string, string>} byAlias */
export function modules(byAlias) {
  const show = (/** @type {[string, string]} */ [alias, module]) =>
    module.startsWith(`${alias}@`) ? module : `${alias} = ${module.replace(/^(sha256:.{12}).*/, "$1")}`;
  return Object.entries(byAlias).map(show).join(", ");
}

/** @param {Pick<Job, "state">} job */
export const isAtRest = (job) => ["finished", "stopped", "failed"].includes(job.state);
