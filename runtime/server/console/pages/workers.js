// The processes that offer slots, and who holds those.

/** @import { Worker } from "../types.js" */
import { path } from "../api.js";
import { count, NONE, plural } from "../format.js";
import { usePolled } from "../hooks.js";
import { html } from "../html.js";
import { Badge, Heading, Meter, PollProblem, table } from "../parts/basics.js";

/** @param {Worker} worker */
function holders({ jobs }) {
  const holder = (/** @type {[string, number]} */ [job, slots], /** @type {number} */ at) => [
    at > 0 && ", ",
    html`<a href=${path`#/jobs/${job}`}>${job}</a> <span class="muted">(${slots})</span>`,
  ];
  return Object.keys(jobs).length > 0 ? Object.entries(jobs).map(holder) : NONE;
}

/** @param {Worker[]} workers */
function list(workers) {
  const used = (/** @type {Worker} */ { slots, free }) =>
    html`<${Meter} share=${1 - free / slots}>${count(slots - free)} of ${count(slots)}<//>`;
  return table("Workers", workers, (worker) => worker.name, [
    [
      "Worker",
      ({ name }) =>
        html`<span class="name">${name}</span> ${name === "local" && html`<span class="muted">the server's own</span>`}`,
    ],
    ["State", (worker) => html`<${Badge} state=${worker.leaving ? "leaving" : "ready"} />`],
    ["Slots in use", used],
    ["Jobs", holders, "wide"],
  ]);
}

export function WorkersPage() {
  /** @type {ReturnType<typeof usePolled<Worker[]>>} */
  const { data: workers, problem } = usePolled("workers");
  const free = workers?.reduce((all, worker) => all + (worker.leaving ? 0 : worker.free), 0) ?? 0;
  return html`
    <${Heading} title="Workers" beside=${workers && html`<span class="muted">${plural(free, "free slot")}</span>`} />
    <${PollProblem} problem=${problem} />
    ${workers && html`<div class="card">${workers.length > 0 ? list(workers) : html`<div class="empty"><h2>No workers yet</h2></div>`}</div>`}
    <p class="muted">
      A job takes a slot for each subtask of its widest step. To add a machine's, run${" "}
      <code>weir worker --join ${location.origin}</code> there.
    </p>`;
}
