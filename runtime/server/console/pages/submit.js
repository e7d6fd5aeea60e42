// Submitting a job.

/** @import { Job, Module } from "../types.js" */
/** @import { Draft } from "../parts/editor.js" */
import { call, path } from "../api.js";
import { useAction, usePolled } from "../hooks.js";
import { html } from "../html.js";
import { Card, Heading, Report, submitting } from "../parts/basics.js";
import { Editor, submission } from "../parts/editor.js";
import { useState } from "../vendor/libraries.js";

const EXAMPLE = `name: numbers
# modules: { shop: shop@1 }
steps:
  - source: { type: sequence, from: 1, rate: 100 }
  # - map: shop.price
  - id: each-second
    window: { tumbling: 1s, time: processing }
    aggregate: { records: count(), total: sum(value) }
  - sink: { type: print }
`;

/** It outlasts a visit to another page, but not the tab, since it may hold secrets. */
let kept = { text: EXAMPLE, variables: "" };

/** The newest version of each module, to write a job by. */
function Functions() {
  /** @type {ReturnType<typeof usePolled<Module[]>>} */
  const { data } = usePolled("modules", 5000);
  const newest = [...new Map(data?.map((module) => [module.name, module])).values()];
  const one = (/** @type {Module} */ { name, version, functions }) => html`
    <h3>${name}@${version}</h3>
    <ul class="plain">${functions.map((own) => html`<li><code>${own.name}</code> <span class="muted">${own.kind}</span></li>`)}</ul>`;
  return html`
    <${Card} title="Functions">
      ${newest.map(one)}
      ${data?.length === 0 && html`<p class="muted">None yet. <a href="#/modules">Upload a module</a> to use your own.</p>`}
    <//>`;
}

export function SubmitPage() {
  const [draft, setDraft] = useState(kept);
  const { run, isBusy, problem } = useAction();
  const change = (/** @type {Partial<Draft>} */ own) => {
    kept = { ...kept, ...own };
    setDraft(kept);
  };
  const submit = async () => {
    /** @type {Job} */
    const job = await call("POST", "jobs", submission(draft));
    kept = { text: EXAMPLE, variables: "" };
    location.hash = path`#/jobs/${job.name}`;
  };
  return html`
    <${Heading} title="Submit a job" />
    <div class="with-aside">
      <form class="card" onSubmit=${submitting(() => run(submit))}>
        <${Editor} draft=${draft} onChange=${change} problem=${problem} hint="one a line; never shown again" />
        ${problem && html`<${Report} text=${problem.detail} />`}
        <div class="actions"><button class="primary" aria-disabled=${isBusy}>Submit</button></div>
      </form>
      <${Functions} />
    </div>`;
}
