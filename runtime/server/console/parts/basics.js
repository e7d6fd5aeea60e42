// The small parts that many pages have.

/** @import { Content } from "../types.js" */
/** @import { Problem } from "../api.js" */
import { html } from "../html.js";
import { useEffect, useRef } from "../vendor/libraries.js";

/**
 * A page's heading, with what can be done there. It takes the focus, as a page that has loaded would.
 * @param {{ title: string, beside?: Content, children?: Content }} props
 */
export function Heading({ title, beside, children }) {
  const heading = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    document.title = `${title} · Weir`;
    if (document.activeElement === document.body) heading.current?.focus();
  }, [title]);
  return html`
    <div class="heading">
      <h1 ref=${heading} tabindex="-1">${title}</h1>
      ${beside}
      <div class="actions">${children}</div>
    </div>`;
}

/** @param {{ label: string, links: string[][], current: string }} props Each link is a text and an address. */
export function Links({ label, links, current }) {
  const link = (/** @type {string[]} */ [text, href]) =>
    html`<a href=${href} aria-current=${href === current ? "page" : null}>${text}</a>`;
  return html`<nav aria-label=${label}>${links.map(link)}</nav>`;
}

/** @param {{ title: string, tools?: Content, children?: Content }} props */
export function Card({ title, tools, children }) {
  return html`
    <section class="card">
      <div class="card-head"><h2>${title}</h2>${tools}</div>
      ${children}
    </section>`;
}

/** @param {{ state: string }} props A job's state, or an event of its history. */
export const Badge = ({ state }) => html`<span class="badge ${state}">${state.replace("_", " ")}</span>`;

/** @param {{ text: string }} props An error as the command line prints it. */
export function Report({ text }) {
  const [headline, ...rest] = text.replace(/^error: /, "").split("\n");
  const details = rest.map((line) => line.replace(/^( {3}\| ?| {2})/, "")).join("\n");
  return html`
    <div class="report" role="alert">
      <strong>${headline.split(/`(.+?)`/).map((piece, at) => (at % 2 ? html`<code>${piece}</code>` : piece))}</strong>
      ${details && html`<pre tabindex="0">${details}</pre>`}
    </div>`;
}

/** @param {{ problem?: Problem }} props Of a poll. That no answer came is said once, above the page. */
export const PollProblem = ({ problem }) => (problem?.status ? html`<${Report} text=${problem.detail} />` : null);

/** @param {{ share: number, kind?: string, children?: Content }} props A value, beside a bar from 0 to 1. */
export function Meter({ share, kind = "", children }) {
  return html`
    <span class="meter ${kind}">
      <span class="track"><span style=${{ width: `${Math.min(share || 0, 1) * 100}%` }}></span></span>
      ${children !== undefined && html`<span class="value">${children}</span>`}
    </span>`;
}

/** @param {{ kind: string, items: [string, Content][] }} props An item with no value is left out. */
export function Pairs({ kind, items }) {
  const shown = items.filter(([, value]) => value !== undefined && value !== null && value !== false);
  return html`<dl class=${kind}>${shown.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;
}

/**
 * A heading, what a row has under it, and the cells' class.
 * @template Row
 * @typedef {[string, (row: Row, index: number) => Content, string?]} Column
 */

/**
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {(row: Row, index: number) => string | number} key
 * @param {(Column<Row> | false)[]} columns
 */
export function table(label, rows, key, columns) {
  const shown = columns.filter((column) => column !== false);
  const cells = (/** @type {Row} */ row, /** @type {number} */ at) =>
    shown.map(([, cell, kind]) => html`<td class=${kind}>${cell(row, at)}</td>`);
  return html`
    <div class="scrolls" role="group" aria-label=${label} tabindex="0">
      <table aria-label=${label}>
        <thead><tr>${shown.map(([heading, , kind]) => html`<th class=${kind}><span>${heading}</span></th>`)}</tr></thead>
        <tbody>${rows.map((row, at) => html`<tr key=${key(row, at)}>${cells(row, at)}</tr>`)}</tbody>
      </table>
    </div>`;
}

/** @param {{ accept: string, onFile: (file: File) => void, children?: Content }} props */
export function FileButton({ accept, onFile, children }) {
  const pick = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget: input }) => {
    if (input.files?.[0]) onFile(input.files[0]);
    // The same file may be picked again once it has been rebuilt.
    input.value = "";
  };
  return html`<label class="button">${children}<input type="file" class="unseen" accept=${accept} onChange=${pick} /></label>`;
}

/**
 * What makes an input show a value, and report each change of it.
 * @param {string} value
 * @param {(value: string) => void} onChange
 */
export function bound(value, onChange) {
  return {
    value,
    onInput: (/** @type {{ currentTarget: HTMLInputElement }} */ event) => onChange(event.currentTarget.value),
  };
}

/**
 * A form's handler that keeps the browser from sending it.
 * @param {() => unknown} submit
 */
export const submitting = (submit) => (/** @type {Event} */ event) => {
  event.preventDefault();
  submit();
};
