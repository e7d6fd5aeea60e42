// Modules: their versions and functions, and uploading another.

/** @import { Module } from "../types.js" */
import { call, path } from "../api.js";
import { NONE, plural, size, time } from "../format.js";
import { useDrop, usePolled } from "../hooks.js";
import { html } from "../html.js";
import { bound, Card, FileButton, Heading, PollProblem, table } from "../parts/basics.js";
import { Dialog } from "../parts/dialog.js";
import { useState } from "../vendor/libraries.js";

/** A module with more shows them only when asked to, so that it does not push the others off the page. */
const FEW_FUNCTIONS = 12;

/** @param {Module} module */
const versioned = ({ name, version }) => `${name}@${version}`;

/** @param {{ file: File, modules: Module[], onDone: (text: string) => void, onClose: () => void }} props */
function UploadDialog({ file, modules, onDone, onClose }) {
  const [name, setName] = useState(file.name.replace(/\.wasm$/i, ""));
  const names = [...new Set(modules.map((module) => module.name))];
  const upload = async () => {
    /** @type {Module} */
    const module = await call("PUT", path`modules/${name.trim()}`, file);
    const isKnown = modules.some((own) => versioned(own) === versioned(module));
    onDone(
      isKnown
        ? `These are the bytes of ${versioned(module)}, so nothing has changed.`
        : `Uploaded ${versioned(module)}.`,
    );
  };
  return html`
    <${Dialog} title="Upload ${file.name}" verb="Upload" onConfirm=${upload} onClose=${onClose}>
      <label class="field">Name <input required list="module-names" ...${bound(name, setName)} /></label>
      <datalist id="module-names">${names.map((own) => html`<option value=${own} />`)}</datalist>
      <p class="muted">
        ${size(file.size)}, as ${names.includes(name.trim()) ? "the next version of that module" : "a new module"}.
        ${" "}The server compiles it, which can take a minute for a large one.
      </p>
    <//>`;
}

/** @param {Module} module */
function functions(module) {
  const code = (/** @type {string | null | undefined} */ text) => (text ? html`<code>${text}</code>` : NONE);
  return table(`Functions of ${versioned(module)}`, module.functions, (own) => own.name, [
    ["Function", (own) => html`<span class="name">${own.name}</span>`],
    ["Kind", (own) => own.kind],
    ["Reads", (own) => code(own.input), "text"],
    ["Gives", (own) => code(own.output), "text"],
    module.functions.some((own) => own.config) && ["Config", (own) => code(own.config), "text"],
    module.functions.some((own) => own.state.length > 0) && ["State", (own) => code(own.state.join("; ")), "text"],
  ]);
}

/** @param {{ module: Module, isNewest: boolean, onDelete: () => void }} props */
function Version({ module, isNewest, onDelete }) {
  const [isOpen, setOpen] = useState(isNewest && module.functions.length <= FEW_FUNCTIONS);
  const jobs = module.jobs.map((job, at) => [at > 0 && ", ", html`<a href=${path`#/jobs/${job}`}>${job}</a>`]);
  return html`
    <div class="module">
      <div class="module-head">
        <button class="disclosure" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>${versioned(module)}</button>
        <span class="muted">${plural(module.functions.length, "function")} · ${size(module.bytes)} · ${time(module.uploaded)}</span>
        <code class="muted" title="sha256:${module.digest}">${module.digest.slice(0, 12)}</code>
        <span class="end">
          ${jobs.length > 0 ? ["Needed by ", jobs] : html`<button aria-label="Delete ${versioned(module)}" onClick=${onDelete}>Delete</button>`}
        </span>
      </div>
      ${isOpen && functions(module)}
    </div>`;
}

export function ModulesPage() {
  /** @type {ReturnType<typeof usePolled<Module[]>>} */
  const { data: modules = [], problem } = usePolled("modules", 3000);
  const [file, setFile] = useState(/** @type {File | null} */ (null));
  const [doomed, setDoomed] = useState(/** @type {string | null} */ (null));
  const [notice, setNotice] = useState("");
  const isOver = useDrop(setFile);
  const remove = () => call("DELETE", path`modules/${doomed ?? ""}`).then(() => setNotice(`Deleted ${doomed}.`));
  const version = (/** @type {Module} */ module, /** @type {number} */ at) =>
    html`<${Version} key=${module.version} module=${module} isNewest=${at === 0} onDelete=${() => setDoomed(versioned(module))} />`;
  const byName = [...Map.groupBy(modules, (module) => module.name)];
  return html`
    <${Heading} title="Modules" />
    <div class=${isOver ? "drop over" : "drop"}>
      <p>Drop a <code>.wasm</code> file here, as <code>weir build</code> makes it.</p>
      <${FileButton} accept=".wasm" onFile=${setFile}>Choose a file<//>
    </div>
    <div role="status">${notice && html`<p class="notice">${notice}</p>`}</div>
    <${PollProblem} problem=${problem} />
    ${byName.map(([name, all]) => html`<${Card} key=${name} title=${name}>${all.toReversed().map(version)}<//>`)}
    ${file && html`<${UploadDialog} key=${file} file=${file} modules=${modules} onDone=${setNotice} onClose=${() => setFile(null)} />`}
    ${
      doomed &&
      html`
        <${Dialog} title="Delete ${doomed}" verb="Delete" kind="danger" onConfirm=${remove} onClose=${() => setDoomed(null)}>
          <p>No job needs it. Uploading the same bytes would bring it back.</p>
        <//>`
    }`;
}
