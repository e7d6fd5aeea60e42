// Every job.

/** @import { Job } from "../types.js" */
import { path } from "../api.js";
import { count, isAtRest, modules, NONE, rate, time } from "../format.js";
import { usePolled } from "../hooks.js";
import { html } from "../html.js";
import { Badge, Heading, PollProblem, table } from "../parts/basics.js";
import { RateChart } from "../parts/chart.js";
import { useEffect } from "../vendor/libraries.js";

/** @param {Job} job */
function summary(job) {
  const error = job.error?.split("\n")[0].replace(/^error: /, "");
  const trouble = job.waiting ?? (job.bottleneck && `bottleneck: ${job.bottleneck}`);
  return html`
    <a class="name" href=${path`#/jobs/${job.name}`}>${job.name}</a>
    <div class="muted clipped">${modules(job.modules)}</div>
    ${(error || trouble) && html`<div class=${error ? "bad clipped" : "warning clipped"}>${error || trouble}</div>`}`;
}

/** @param {Job[]} jobs */
function list(jobs) {
  return table("Jobs", jobs, (job) => job.name, [
    ["Job", summary, "wide"],
    ["State", (job) => html`<${Badge} state=${job.state} />`],
    ["Rate", (job) => (isAtRest(job) ? NONE : rate(job.rate)), "number"],
    ["Last minute", (job) => html`<${RateChart} rates=${job.rates} />`],
    ["Records", (job) => count(job.records), "number"],
    ["Checkpoint", ({ checkpoints: { last } }) => (last ? time(last.time) : NONE), "number optional"],
  ]);
}

const FIRST_STEPS = html`
  <div class="empty">
    <h2>No jobs yet</h2>
    <p><a href="#/modules">Upload a module</a> with your functions, then <a href="#/submit">submit a job</a> that uses it.</p>
    <p>Or do both from a project's folder: <code>weir job submit job.yaml</code></p>
  </div>`;

/** @param {{ isReadOnly: boolean }} props */
export function JobsPage({ isReadOnly }) {
  /** @type {ReturnType<typeof usePolled<Job[]>>} */
  const { data: jobs, problem } = usePolled("jobs");
  useEffect(() => {
    if (isReadOnly && jobs) location.replace(path`#/jobs/${jobs[0].name}`);
  }, [jobs]);
  if (isReadOnly) return null;
  return html`
    <${Heading} title="Jobs"><a class="button primary" href="#/submit">Submit a job</a><//>
    <${PollProblem} problem=${problem} />
    ${jobs && html`<div class="card">${jobs.length > 0 ? list(jobs) : FIRST_STEPS}</div>`}`;
}
