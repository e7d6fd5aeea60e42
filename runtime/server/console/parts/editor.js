// A job file and its variables, with an error marked at its line.

import { Problem } from "../api.js";
import { useDrop } from "../hooks.js";
import { html } from "../html.js";
import { useEffect, useRef } from "../vendor/libraries.js";
import { bound, FileButton } from "./basics.js";

/** @typedef {{ text: string, variables: string }} Draft */

/** What the server is to call the job file. */
const FILE = "job.yaml";

/**
 * The request for a draft.
 * @param {Draft} draft
 */
export function submission({ text, variables }) {
  const pairs = variables.split("\n").flatMap((line, at) => {
    const sign = line.indexOf("=");
    if (sign > 0) return [[line.slice(0, sign).trim(), line.slice(sign + 1)]];
    if (line.trim() === "") return [];
    // The line is not shown, since it may be a secret that lacks only its name.
    throw new Problem({ title: `line ${at + 1} of the variables is not \`NAME=value\``, status: 400 });
  });
  return { job: text, file: FILE, vars: Object.fromEntries(pairs) };
}

/** @param {Problem | undefined} problem */
function placeOf(problem) {
  const [file, line, column] = problem?.place?.split(":") ?? [];
  return file === FILE && line ? { line: Number(line), column: Number(column ?? 1) } : null;
}

/**
 * @param {object} props
 * @param {Draft} props.draft
 * @param {(change: Partial<Draft>) => void} props.onChange
 * @param {Problem} [props.problem]
 * @param {string} props.hint What to say of the variables.
 */
export function Editor({ draft: { text, variables }, onChange, problem, hint }) {
  const area = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const marker = useRef(/** @type {HTMLElement | null} */ (null));
  const load = async (/** @type {File} */ file) => onChange({ text: (await file.text()).replaceAll("\r\n", "\n") });
  const [isOver, place, lines] = [useDrop(load), placeOf(problem), text.split("\n")];
  useEffect(() => {
    if (!place) return;
    const before = [
      ...lines.slice(0, place.line - 1),
      [...(lines[place.line - 1] ?? "")].slice(0, place.column - 1).join(""),
    ];
    const caret = before.join("\n").length;
    area.current?.setSelectionRange(caret, caret);
    area.current?.focus({ preventScroll: true });
    marker.current?.scrollIntoView({ block: "nearest" });
  }, [problem]);
  const rows = Math.max(lines.length + 1, 14);
  return html`
    <div class="field-head">
      <label for="job-file">Job file</label>
      <${FileButton} accept=".yaml,.yml,.json" onFile=${load}>Open a file<//>
    </div>
    <div class=${isOver ? "editor over" : "editor"}>
      ${place && html`<div class="marker" ref=${marker} data-line=${place.line} style=${{ "--line-number": place.line }}></div>`}
      <pre aria-hidden="true">${lines.map((_, at) => at + 1).join("\n")}</pre>
      <textarea id="job-file" ref=${area} rows=${rows} wrap="off" spellcheck=${false} aria-invalid=${place !== null}
        ...${bound(text, (own) => onChange({ text: own }))}></textarea>
    </div>
    <label class="field">
      <span>Variables <span class="muted">${hint}</span></span>
      <textarea rows="2" spellcheck=${false} autocomplete="off" placeholder="NAME=value"
        ...${bound(variables, (own) => onChange({ variables: own }))}></textarea>
    </label>`;
}
