// What can be done to a job, each with its dialog.

/** @import { Changed, Content, Job, Module, Savepoint, Stopped } from "../types.js" */
import { call, path } from "../api.js";
import { isAtRest } from "../format.js";
import { useAction, usePolled } from "../hooks.js";
import { html } from "../html.js";
import { bound, PollProblem, Report } from "../parts/basics.js";
import { Dialog } from "../parts/dialog.js";
import { useEffect, useState } from "../vendor/libraries.js";
import { ChangeDialog, outcome, SwapBackButton } from "./changing.js";

/** @typedef {{ job: Job, notify: (notice: Content) => void, onClose: () => void }} DialogProps */

/** @param {DialogProps} props */
function SwapDialog({ job, notify, onClose }) {
  /** @type {ReturnType<typeof usePolled<Module[]>>} */
  const { data = [], problem } = usePolled("modules", 5000);
  const [picks, setPicks] = useState(/** @type {Record<string, string>} */ ({}));
  // Those of single steps are `ALIAS in STEP`.
  const [running] = useState(Object.entries(job.modules).filter(([alias]) => !alias.includes(" ")));
  const versions = data.map(({ name, version }) => `${name}@${version}`).toReversed();
  const choices = running.map(([alias, current]) => {
    const own = versions.filter((version) => version.split("@")[0] === current.split("@")[0]);
    const all = [...new Set([...own, current, ...versions])];
    return { alias, current, all, picked: picks[alias] ?? all[0] };
  });
  const changes = choices
    .filter(({ current, picked }) => picked !== current)
    .map(({ alias, picked }) => [alias, picked]);
  const field = (/** @type {typeof choices[number]} */ { alias, current, all, picked }) => html`
    <label class="field">
      <span>Module <code>${alias}</code></span>
      <select ...${bound(picked, (own) => setPicks({ ...picks, [alias]: own }))}>
        ${all.map((version) => html`<option key=${version} value=${version}>${version}${version === current && " (now)"}</option>`)}
      </select>
    </label>`;
  const done = (/** @type {Changed} */ changed) =>
    notify([outcome("Swapped", changed), html`<${SwapBackButton} from=${changed} notify=${notify}>Swap back<//>`]);
  return html`
    <${ChangeDialog} title="Swap the code of ${job.name}" verb="Swap" target=${["POST", path`jobs/${job.name}/swap`]}
      request=${changes.length > 0 ? { modules: Object.fromEntries(changes) } : null} onDone=${done} onClose=${onClose}>
      ${choices.map(field)}
      <${PollProblem} problem=${problem} />
      ${changes.length === 0 && html`<p class="muted">Pick another version, or <a href="#/modules">upload one</a>.</p>`}
    <//>`;
}

/** @param {DialogProps} props */
function RescaleDialog({ job, notify, onClose }) {
  const [text, setText] = useState(
    job.steps.length > 0 ? `${Math.max(...job.steps.map((step) => step.parallelism))}` : "",
  );
  const parallelism = Number(text);
  const request = Number.isInteger(parallelism) && parallelism > 0 ? { parallelism } : null;
  return html`
    <${ChangeDialog} title="Rescale ${job.name}" verb="Rescale" target=${["PUT", path`jobs/${job.name}`]} request=${request}
      onDone=${(/** @type {Changed} */ changed) => notify(outcome("Rescaled", changed))} onClose=${onClose}>
      <label class="field">
        <span>Parallelism <span class="muted">of each step that does not set its own</span></span>
        <input type="number" required min="1" max="256" ...${bound(text, setText)} />
      </label>
    <//>`;
}

/** @param {DialogProps} props */
function StartDialog({ job, notify, onClose }) {
  const [vars, setVars] = useState(/** @type {Record<string, string>} */ ({}));
  const field = (/** @type {string} */ name) => html`
    <label class="field">
      ${name}<input type="password" autocomplete="off" ...${bound(vars[name] ?? "", (value) => setVars({ ...vars, [name]: value }))} />
    </label>`;
  return html`
    <${ChangeDialog} title="Start ${job.name}" verb="Start" target=${["POST", path`jobs/${job.name}/start`]} request=${{ vars }}
      hasCheck=${false} onDone=${(/** @type {Changed} */ changed) => notify(outcome("Started", changed))} onClose=${onClose}>
      <p>${job.state === "finished" || job.checkpoints.is_off ? "It starts from the beginning." : "It goes on from its last checkpoint, if it has one."}</p>
      ${job.lost_variables.map(field)}
    <//>`;
}

/** @param {DialogProps} props */
function StopDialog({ job, notify, onClose }) {
  const [drain, setDrain] = useState(false);
  const stop = async () => {
    /** @type {Stopped} */
    const { state, savepoint, error } = await call("POST", path`jobs/${job.name}/stop`, { drain });
    notify(
      html`<div><strong>The job is ${state}</strong>${savepoint && `, with savepoint ${savepoint}`}.${error && html`<${Report} text=${error} />`}</div>`,
    );
  };
  return html`
    <${Dialog} title="Stop ${job.name}" verb="Stop" onConfirm=${stop} onClose=${onClose}>
      <p>It finishes what it has read, and stops${job.checkpoints.is_off ? ". It takes no checkpoints, so its state is lost" : " with a savepoint"}.</p>
      <label class="tick">
        <input type="checkbox" checked=${drain} onChange=${() => setDrain(!drain)} />
        Drain: fire every open window and timer first. All later records are then late.
      </label>
    <//>`;
}

/** @param {DialogProps} props */
function CancelDialog({ job, onClose }) {
  const cancel = () => call("DELETE", path`jobs/${job.name}`).then(() => location.replace("#/jobs"));
  return html`
    <${Dialog} title="Cancel ${job.name}" verb="Cancel the job" kind="danger" onConfirm=${cancel} onClose=${onClose}>
      <p>It ends at once, and its state and history are deleted. Its savepoints and dead letters stay.</p>
    <//>`;
}

/** @param {{ job: Job, notify: (notice: Content) => void }} props */
export function Actions({ job, notify }) {
  const [open, setOpen] = useState(/** @type {{ Own?: (props: DialogProps) => unknown }} */ ({}));
  const { run, isBusy, problem } = useAction();
  useEffect(() => problem && notify(html`<${Report} text=${problem.detail} />`), [problem]);
  const save = async () => {
    /** @type {Savepoint} */
    const { id } = await call("POST", path`jobs/${job.name}/savepoints`);
    notify(html`<div><strong>Saved</strong> as <a href=${path`#/jobs/${job.name}/checkpoints`}>${id}</a>.</div>`);
  };
  const hasState = !job.checkpoints.is_off && job.state !== "finished";
  const opener = (/** @type {string} */ text, /** @type {typeof open.Own} */ Own, kind = "") =>
    html`<button class=${kind} aria-haspopup="dialog" onClick=${() => setOpen({ Own })}>${text}</button>`;
  return html`
    ${hasState && Object.keys(job.modules).length > 0 && opener("Swap code", SwapDialog, "primary")}
    ${hasState && html`<button aria-disabled=${isBusy} onClick=${() => run(save)}>Savepoint</button>`}
    ${hasState && opener("Rescale", RescaleDialog)}
    ${isAtRest(job) ? opener("Start", StartDialog) : opener("Stop", StopDialog)}
    ${opener("Cancel", CancelDialog)}
    ${open.Own && html`<${open.Own} job=${job} notify=${notify} onClose=${() => setOpen({})} />`}`;
}
