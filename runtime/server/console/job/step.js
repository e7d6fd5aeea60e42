// One step: its figures, each subtask's, a sample of its records, and what it is.

/** @import { Job, Step } from "../types.js" */
import { path } from "../api.js";
import { count, duration, eventTime, isAtRest, NONE, percent, rate, rounded, size } from "../format.js";
import { useLines } from "../hooks.js";
import { html } from "../html.js";
import { bound, Card, Meter, Pairs, table } from "../parts/basics.js";
import { Lines, PauseButton } from "../parts/lines.js";
import { useState } from "../vendor/libraries.js";

/** A subtask that takes this many times the others' mean is worth a word, once each could have had so many records. */
const SKEW = { factor: 1.4, records: 50 };

/** @param {Step} step */
function figures(step) {
  const { pace, held_by } = step;
  const alarming = (/** @type {number} */ number) =>
    html`<span class=${number > 0 ? "bad" : null}>${count(number)}</span>`;
  const noted = (/** @type {unknown} */ value, /** @type {string} */ note) => html`${value} <small>${note}</small>`;
  const silence = held_by?.silent_seconds != null && `, silent for ${duration(held_by.silent_seconds)}`;
  const items = [
    ["In", noted(rate(pace.rate_in), `${count(step.records_in)} in all`)],
    ["Out", noted(rate(pace.rate_out), `${count(step.records_out)} in all`)],
    ["Busy", noted(percent(pace.busy), `held back ${percent(pace.backpressure)}`)],
    [
      "In the function",
      step.function_seconds > 0 &&
        noted(
          percent(pace.in_function),
          `${rounded((step.function_seconds / Math.max(step.records_in, 1)) * 1e6)} µs a record`,
        ),
    ],
    ["State", step.state_entries > 0 && noted(size(step.state_bytes), `${count(step.state_entries)} held`)],
    ["Failed", alarming(step.errors)],
    ["Late", step.outputs.includes(`${step.id}.late`) && alarming(step.late)],
    ["Yet to read", step.lag != null && count(step.lag)],
    ["Yet to publish", step.unpublished_bytes != null && size(step.unpublished_bytes)],
  ];
  const facts = [
    ["Watermark", (step.watermark != null || !!held_by) && eventTime(step.watermark)],
    ["Held back by", held_by && html`<code>${held_by.split}</code> of ${held_by.source}${silence}`],
    ["Set aside in", step.dead_letters && html`<code>${step.dead_letters}</code>`],
  ];
  return html`<${Pairs} kind="figures" items=${items} /><${Pairs} kind="facts" items=${facts} />`;
}

/** @param {Step} step */
function subtasks(step) {
  const isLive = step.pace.rate_in >= SKEW.records * step.parallelism;
  const loads = step.subtasks.map((own) => (isLive ? own.pace.rate_in : own.records_in));
  const [most, all] = [Math.max(...loads), loads.reduce((sum, own) => sum + own, 0)];
  const isSkewed = all >= SKEW.records * step.parallelism && most > (SKEW.factor * (all - most)) / (loads.length - 1);
  // Near equals are marked alike, or the mark would jump between them.
  const isHot = (/** @type {number} */ own) => isSkewed && own >= 0.9 * most;
  const load = (/** @type {unknown} */ _, /** @type {number} */ at) => html`
    <${Meter} share=${loads[at] / most} kind=${isHot(loads[at]) ? "hot" : ""}>${(isLive ? rate : count)(loads[at])}<//>`;
  const lead = (/** @type {Step["subtasks"][number]} */ { watermark }) => {
    const ahead = (watermark ?? 0) - (step.watermark ?? 0);
    return html`<span title=${eventTime(watermark)}>${watermark == null ? NONE : ahead > 0 ? `${duration(ahead / 1000)} ahead` : "the least"}</span>`;
  };
  return html`
    <div class="card-head">
      <h3>Subtasks</h3>
      ${isSkewed && html`<span class="warning">Skewed: subtask ${loads.indexOf(most)} gets ${percent(most / all)} of the records</span>`}
    </div>
    ${table("Subtasks", step.subtasks, (_, at) => at, [
      ["No.", (_, at) => at, "number"],
      [isLive ? "In" : "In so far", load, "wide"],
      ["Busy", (own) => percent(own.pace.busy), "number"],
      step.state_entries > 0 && ["State", (own) => size(own.state_bytes), "number"],
      step.errors > 0 && ["Failed", (own) => count(own.errors), "number"],
      step.late > 0 && ["Late", (own) => count(own.late), "number"],
      step.watermark != null && ["Watermark", lead, "number"],
    ])}`;
}

/** @param {{ job: Job, output: string, isFollowing: boolean }} props */
function Sample({ job, output, isFollowing }) {
  const lines = useLines(path`jobs/${job.name}/sample?step=${output}&`, 50, isFollowing && !isAtRest(job));
  const absence = isAtRest(job) ? "The job is not running." : isFollowing ? "Waiting for a record…" : "Paused.";
  return html`<${Lines} label="Sample" lines=${lines}>${absence}<//>`;
}

/** @param {{ job: Job, step: Step }} props */
export function StepPanel({ job, step }) {
  const [output, setOutput] = useState(step.id);
  const [isFollowing, setFollowing] = useState(true);
  const option = (/** @type {string} */ own) =>
    html`<option value=${own}>${own.slice(step.id.length + 1) || "results"}</option>`;
  const place = job.paths[step.id];
  return html`
    <${Card} title=${step.id} tools=${html`<span class="muted">${step.verb}, in chain ${step.chain}</span>`}>
      ${figures(step)}
      ${subtasks(step)}
      <div class="card-head">
        <h3>Sample</h3>
        ${step.outputs.length > 1 && html`<select aria-label="Output" ...${bound(output, setOutput)}>${step.outputs.map(option)}</select>`}
        ${!isAtRest(job) && html`<${PauseButton} isFollowing=${isFollowing} onChange=${setFollowing} />`}
      </div>
      <${Sample} key=${output} job=${job} output=${output} isFollowing=${isFollowing} />
      <div class="card-head"><h3>Plan</h3></div>
      <${Pairs} kind="facts" items=${[...step.facts, ["path", place]].map(([label, text]) => [label, text && html`<code>${text}</code>`])} />
    <//>`;
}
