// A job's file, and updating the job to a changed one.

/** @import { Changed } from "../types.js" */
/** @import { Draft } from "../parts/editor.js" */
import { Problem, path } from "../api.js";
import { modules } from "../format.js";
import { html } from "../html.js";
import { Card, Pairs, Report, submitting } from "../parts/basics.js";
import { Editor, submission } from "../parts/editor.js";
import { useState } from "../vendor/libraries.js";
import { ChangeDialog, outcome } from "./changing.js";

/** Edits by job. They outlast a visit to another page, but not the tab, since they may hold secrets. */
const unsent = /** @type {Map<string, Partial<Draft>>} */ (new Map());

/** @param {import("./page.js").TabProps} props */
export function FileTab({ job, isReadOnly, notify }) {
  const [edits, setEdits] = useState(unsent.get(job.name) ?? {});
  unsent.set(job.name, edits);
  const [request, setRequest] = useState(/** @type {object | null} */ (null));
  const [problem, setProblem] = useState(/** @type {Problem | undefined} */ (undefined));
  if (isReadOnly) return html`<${Card} title="Job file"><pre class="lines" tabindex="0">${job.job}</pre><//>`;
  const draft = { text: job.job ?? "", variables: "", ...edits };
  const check = () => {
    try {
      setProblem(undefined);
      setRequest(submission(draft));
    } catch (error) {
      setProblem(Problem.of(error));
    }
  };
  // A fault in the file is for the editor; what is refused for the job's sake may only need consent.
  const refused = (/** @type {Problem} */ own) => {
    if (own.status !== 400) return;
    setProblem(own);
    setRequest(null);
  };
  const done = (/** @type {Changed} */ changed) => {
    setEdits({});
    notify(outcome("Updated", changed));
  };
  const swapped = Object.entries(job.config).map(([step, config]) => [
    `config of ${step}, since a swap`,
    html`<code>${JSON.stringify(config)}</code>`,
  ]);
  return html`
    <form class="card" onSubmit=${submitting(check)}>
      <${Editor} draft=${draft} problem=${problem} hint="only those that change, one a line"
        onChange=${(/** @type {Partial<Draft>} */ own) => setEdits((old) => ({ ...old, ...own }))} />
      <${Pairs} kind="facts" items=${swapped} />
      ${problem && html`<${Report} text=${problem.detail} />`}
      <div class="actions"><button class="primary" aria-haspopup="dialog">Check and update</button></div>
    </form>
    ${
      request &&
      html`<${ChangeDialog} title="Update ${job.name}" verb="Update" target=${["PUT", path`jobs/${job.name}`]} request=${request}
        running=${modules(job.modules)} onRefusal=${refused} onDone=${done} onClose=${() => setRequest(null)} />`
    }`;
}
