// A job's steps as a graph or a table, beside the one that is chosen.

/** @import { Job, Step } from "../types.js" */
import { path } from "../api.js";
import { count, percent, plural, rate } from "../format.js";
import { html } from "../html.js";
import { Card, Meter, table } from "../parts/basics.js";
import { useState } from "../vendor/libraries.js";
import { JobGraph } from "./graph.js";
import { StepPanel } from "./step.js";

/** A larger job opens as a table, since its graph takes seconds to lay out. */
const LARGE = 200;

/** @type {(job: Job, step: string) => string} */
export const stepLink = (job, step) => path`#/jobs/${job.name}/steps?step=${step}`;

/** @type {(job: Job, chosen: Step) => unknown} */
function list(job, chosen) {
  const link = (/** @type {Step} */ step) =>
    html`<a class="clipped" href=${stepLink(job, step.id)} aria-current=${step === chosen}>${step.id}</a>`;
  const busy = (/** @type {Step} */ { id, pace }) =>
    html`<${Meter} share=${pace.busy} kind=${id === job.bottleneck ? "hot" : ""}>${percent(pace.busy)}<//>`;
  return table("Steps", job.steps, (step) => step.id, [
    ["Step", link, "wide"],
    ["Chain", (step) => step.chain, "number"],
    ["In", (step) => rate(step.pace.rate_in), "number"],
    ["Out", (step) => rate(step.pace.rate_out), "number"],
    ["Busy", busy],
    ["Failed", (step) => html`<span class=${step.errors > 0 ? "bad" : null}>${count(step.errors)}</span>`, "number"],
  ]);
}

/** @param {import("./page.js").TabProps} props */
export function StepsTab({ job, step }) {
  const [isTable, setTable] = useState(job.steps.length > LARGE);
  // It is picked once, so that the panel does not change under its reader.
  const [first] = useState(job.bottleneck ?? job.error?.match(/^error: step `(.*?)`/)?.[1]);
  const chosen = job.steps.find((own) => own.id === (step ?? first)) ?? job.steps.at(-1);
  if (!chosen) {
    return html`<div class="card empty"><p>The server has not planned this job since it was started. Its steps show once it runs.</p></div>`;
  }
  const title = `${plural(job.steps.length, "step")} in ${plural(new Set(job.steps.map((own) => own.chain)).size, "chain")}`;
  const toggle = html`<button onClick=${() => setTable(!isTable)}>${isTable ? "Show as a graph" : "Show as a table"}</button>`;
  return html`
    <div class="steps">
      <${Card} title=${title} tools=${toggle}>
        ${isTable ? list(job, chosen) : html`<${JobGraph} job=${job} chosen=${chosen.id} link=${stepLink} />`}
      <//>
      <${StepPanel} key=${chosen.id} job=${job} step=${chosen} />
    </div>`;
}
