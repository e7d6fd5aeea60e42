// One job: how it stands, what can be done to it, and its tabs.

/** @import { Content, Job } from "../types.js" */
import { path } from "../api.js";
import { count, isAtRest, modules, NONE, percent, rate, time } from "../format.js";
import { usePolled } from "../hooks.js";
import { html } from "../html.js";
import { Badge, Heading, Links, Pairs, PollProblem, Report } from "../parts/basics.js";
import { RateChart } from "../parts/chart.js";
import { useState } from "../vendor/libraries.js";
import { Actions } from "./actions.js";
import { CheckpointsTab } from "./checkpoints.js";
import { FileTab } from "./file.js";
import { HistoryTab } from "./history.js";
import { LogsTab } from "./logs.js";
import { StepsTab, stepLink } from "./steps.js";

/**
 * What every tab is given. `notify` says what has come of a request.
 * @typedef {{ job: Job, step: string | null, isReadOnly: boolean, notify: (notice: Content) => void }} TabProps
 */

const TABS = [
  { id: "steps", title: "Steps", Tab: StepsTab },
  { id: "checkpoints", title: "Checkpoints", Tab: CheckpointsTab },
  { id: "history", title: "History", Tab: HistoryTab },
  { id: "logs", title: "Logs", Tab: LogsTab },
  { id: "file", title: "Job file", Tab: FileTab },
];

/** @param {{ job: Job }} props */
function Overview({ job }) {
  const { last } = job.checkpoints;
  const setAside = job.steps.reduce((all, step) => all + step.errors + step.late, 0);
  const bottleneck =
    job.bottleneck && html`<a class="warning" href=${stepLink(job, job.bottleneck)}>${job.bottleneck}</a>`;
  const items = [
    ["Rate", isAtRest(job) ? NONE : rate(job.rate)],
    ["Records read", `${count(job.records)}${job.done == null ? "" : ` (${percent(job.done)})`}`],
    ["Failed or late", html`<span class=${setAside > 0 ? "bad" : null}>${count(setAside)}</span>`],
    ["Bottleneck", bottleneck || (job.state === "running" ? "none" : NONE)],
    ["Last checkpoint", last ? time(last.time) : NONE],
    ["Restarts", count(job.restarts)],
  ];
  return html`<div class="card overview"><${Pairs} kind="figures" items=${items} /><${RateChart} rates=${job.rates} hasAxes /></div>`;
}

/** @param {{ job: Job }} props */
function Troubles({ job }) {
  const lacks = job.lost_variables.length > 0 && `To start, it needs the values of ${job.lost_variables.join(", ")}.`;
  const waits = job.steps.map((step) => step.waiting && `Step ${step.id} is waiting: ${step.waiting}`);
  const warnings = [job.waiting && `Waiting: ${job.waiting}`, lacks, ...waits, ...job.notes].filter(Boolean);
  return [
    job.error && html`<${Report} text=${job.error} />`,
    warnings.map((text) => html`<p class="notice caution">${text}</p>`),
  ];
}

/** @param {{ name: string, tab: string, step: string | null, isReadOnly: boolean }} props */
export function JobPage({ name, tab, step, isReadOnly }) {
  /** @type {ReturnType<typeof usePolled<Job>>} */
  const { data: job, problem } = usePolled(path`jobs/${name}`);
  const [notice, notify] = useState(/** @type {Content} */ (null));
  if (!job) return html`<${Heading} title=${name} /><${PollProblem} problem=${problem} />`;
  const tabs = TABS.filter(({ id }) => !isReadOnly || id !== "history");
  const { id, Tab } = tabs.find((own) => own.id === tab) ?? tabs[0];
  const link = (/** @type {string} */ own) => path`#/jobs/${name}/${own}`;
  const beside = html`<${Badge} state=${job.state} /><span class="muted clipped">${modules(job.modules)}</span>`;
  return html`
    <${Heading} title=${name} beside=${beside}>${!isReadOnly && html`<${Actions} job=${job} notify=${notify} />`}<//>
    <div role="status">
      ${
        notice &&
        html`<div class="notice">${notice}<button class="quiet end" aria-label="Dismiss" onClick=${() => notify(null)}>×</button></div>`
      }
    </div>
    <${Troubles} job=${job} />
    <${Overview} job=${job} />
    <${Links} label="Views of the job" links=${tabs.map((own) => [own.title, link(own.id)])} current=${link(id)} />
    <${Tab} job=${job} step=${step} isReadOnly=${isReadOnly} notify=${notify} />`;
}
