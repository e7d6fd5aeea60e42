// A job's checkpoints and savepoints.

/** @import { Changed, Savepoint } from "../types.js" */
/** @import { TabProps } from "./page.js" */
import { call, path } from "../api.js";
import { count, duration, NONE, size, time } from "../format.js";
import { usePolled } from "../hooks.js";
import { html } from "../html.js";
import { Card, Meter, PollProblem, table } from "../parts/basics.js";
import { Dialog } from "../parts/dialog.js";
import { useState } from "../vendor/libraries.js";
import { ChangeDialog, outcome } from "./changing.js";

/** @param {TabProps} props */
function Checkpoints({ job: { checkpoints } }) {
  const slowest = Math.max(...checkpoints.recent.map((own) => own.seconds));
  const list = table("Checkpoints", checkpoints.recent.toReversed(), (own) => own.number, [
    ["No.", (own) => own.number, "number"],
    ["Time", (own) => time(own.time)],
    ["Took", (own) => html`<${Meter} share=${own.seconds / slowest}>${duration(own.seconds)}<//>`, "wide"],
    ["Size", (own) => size(own.bytes), "number"],
  ]);
  return html`
    <${Card} title="Checkpoints" tools=${html`<span class="muted">${count(checkpoints.completed)} since it was deployed</span>`}>
      ${checkpoints.recent.length > 0 ? list : html`<p class="muted">${checkpoints.is_off ? "The job takes none." : "None since it was deployed, or since the server started."}</p>`}
    <//>`;
}

/** @param {TabProps} props */
function Savepoints({ job, notify }) {
  /** @type {ReturnType<typeof usePolled<Savepoint[]>>} */
  const { data: savepoints, problem } = usePolled(path`jobs/${job.name}/savepoints`, 10_000);
  const [{ rewound, doomed }, setOpen] = useState(/** @type {{ rewound?: string, doomed?: string }} */ ({}));
  const close = () => setOpen({});
  const tools = (/** @type {Savepoint} */ { id }) => html`
    <button aria-label="Rewind to ${id}" onClick=${() => setOpen({ rewound: id })}>Rewind</button>
    <button aria-label="Delete ${id}" onClick=${() => setOpen({ doomed: id })}>Delete</button>`;
  const list = table("Savepoints", savepoints?.toReversed() ?? [], (own) => own.id, [
    ["Id", (own) => html`<code title=${own.path}>${own.id}</code>`],
    ["Time", (own) => (own.time ? time(own.time) : NONE)],
    ["Size", (own) => size(own.bytes ?? 0), "number"],
    ["Actions", tools, "tools"],
  ]);
  const remove = () => call("DELETE", path`jobs/${job.name}/savepoints/${doomed ?? ""}`);
  return html`
    <${Card} title="Savepoints">
      <${PollProblem} problem=${problem} />
      ${savepoints && (savepoints.length > 0 ? list : html`<p class="muted">None yet. Each swap, update and stop takes one.</p>`)}
    <//>
    ${
      rewound &&
      html`
        <${ChangeDialog} title="Rewind to ${rewound}" verb="Rewind" target=${["POST", path`jobs/${job.name}/swap`]}
          request=${{ from_savepoint: rewound }} onClose=${close}
          onDone=${(/** @type {Changed} */ changed) => notify(outcome("Rewound", changed))}>
          <p>The job takes that state, and reads its input again from there, on its present code.</p>
        <//>`
    }
    ${
      doomed &&
      html`
        <${Dialog} title="Delete ${doomed}" verb="Delete" kind="danger" onConfirm=${remove} onClose=${close}>
          <p>A savepoint that is deleted cannot be brought back.</p>
        <//>`
    }`;
}

/** @param {TabProps} props */
export function CheckpointsTab(props) {
  return html`<div class="halves"><${Checkpoints} ...${props} />${!props.isReadOnly && html`<${Savepoints} ...${props} />`}</div>`;
}
