// What swaps, updates and starts have in common: a check, consent to what it objects to, and the outcome.

/** @import { Changed, Content, Job } from "../types.js" */
import { call, Problem, path } from "../api.js";
import { duration, isAtRest, modules, plural } from "../format.js";
import { useAction } from "../hooks.js";
import { html } from "../html.js";
import { Report } from "../parts/basics.js";
import { Dialog } from "../parts/dialog.js";
import { useEffect, useRef, useState } from "../vendor/libraries.js";

/** @type {Record<string, (step: string) => string>} */
const CONSENTS = {
  drop_state: (step) => `Go on without the state of ${step}`,
  keys_unchanged: (step) => `Each record gets the same key in ${step} as before`,
  input_unchanged: (step) => `What ${step} has read so far is unchanged`,
};

/** A refusal names each flag that would get past it, with its step quoted as for a shell. */
const FLAG = /--(drop-state|keys-unchanged|input-unchanged) (?:'((?:[^']|'\\'')*)'|([^\s`]+))/g;

/** The consent that refusals have asked for: a box for each, and the request's fields for those that are ticked. */
function useConsent() {
  const [offers, setOffers] = useState(/** @type {{ field: string, step: string, isGiven?: boolean }[]} */ ([]));
  const learn = (/** @type {Problem} */ { detail }) => {
    const asked = [...detail.matchAll(FLAG)].map(([, flag, quoted, plain]) => ({
      field: flag.replace("-", "_"),
      step: plain ?? quoted.replaceAll("'\\''", "'"),
    }));
    setOffers((old) =>
      [...old, ...asked].filter(
        (own, at, all) => all.findIndex((it) => it.field === own.field && it.step === own.step) === at,
      ),
    );
  };
  const toggle = (/** @type {number} */ at) =>
    setOffers(offers.with(at, { ...offers[at], isGiven: !offers[at].isGiven }));
  const given = (/** @type {string} */ field) =>
    offers.filter((own) => own.isGiven && own.field === field).map((own) => own.step);
  const boxes = offers.map(
    ({ field, step, isGiven }, at) =>
      html`<label class="tick"><input type="checkbox" checked=${!!isGiven} onChange=${() => toggle(at)} />${CONSENTS[field](step)}</label>`,
  );
  return { learn, boxes, fields: Object.fromEntries(Object.keys(CONSENTS).map((field) => [field, given(field)])) };
}

/** @param {Changed} changed */
function remarks({ repeats, notes }) {
  const all = [...repeats.map((sink) => `${sink} repeats what it has written since then`), ...notes];
  return all.length > 0 && html`<ul>${all.map((text) => html`<li>${text}</li>`)}</ul>`;
}

/** @type {(checked: Changed, running?: string) => Content} */
function prospect(checked, running) {
  const next = modules(checked.modules);
  const redeployed = isAtRest(checked)
    ? `The job is ${checked.state}, and this starts it.`
    : "The job is deployed anew.";
  const how = checked.in_place ? "The code changes in place, with the state in memory." : redeployed;
  return html`<div class="notice"><div><strong>The check has passed.</strong> ${how}${remarks(checked)}</div></div>
    ${running && running !== next && html`<p class="notice caution">Its modules change from ${running} to ${next || "none"}.</p>`}`;
}

/**
 * @param {string} done Such as "Swapped".
 * @param {Changed} changed
 */
export function outcome(done, changed) {
  const { savepoint, pause_ms, records, in_place } = changed;
  const code = modules(changed.modules);
  return html`
    <div>
      <strong>${done}.</strong> The job is ${changed.state}${code && ` with ${code}`}.
      ${savepoint && html` The stream paused for <strong>${duration(pause_ms / 1000)}</strong>.`}
      ${in_place && ` The new code has seen ${plural(records, "record")}.`}
      ${remarks(changed)}
    </div>`;
}

/**
 * A dialog for one change. It is checked whenever it is altered, and can be confirmed once that has passed.
 * @param {object} props
 * @param {string} props.title
 * @param {string} props.verb
 * @param {[string, string]} props.target The method and the route.
 * @param {object | null} props.request `null` while there is nothing to check.
 * @param {string} [props.running] The job's modules, if the change may replace them unawares.
 * @param {boolean} [props.hasCheck] Whether the route has a `dry_run`.
 * @param {(problem: Problem) => void} [props.onRefusal]
 * @param {(changed: Changed) => void} props.onDone
 * @param {() => void} props.onClose
 * @param {Content} [props.children]
 */
export function ChangeDialog({ target, request, running, hasCheck = true, onRefusal, onDone, children, ...dialog }) {
  const consent = useConsent();
  const body = request && { ...request, ...consent.fields };
  const key = JSON.stringify(body);
  const [check, setCheck] = useState(/** @type {{ key?: string, passed?: Changed, problem?: Problem }} */ ({}));
  /** @type {(more?: object) => Promise<Changed>} */
  const send = (more) =>
    call(...target, { ...body, ...more }).catch((problem) => {
      consent.learn(problem);
      onRefusal?.(problem);
      throw problem;
    });
  // Each check waits for the one before, so that those which are outdated by then are never sent.
  const queue = useRef(Promise.resolve());
  useEffect(() => {
    let isCurrent = body !== null && hasCheck;
    queue.current = queue.current.then(async () => {
      if (!isCurrent) return;
      const result = await send({ dry_run: true }).then(
        (passed) => ({ passed }),
        (error) => ({ problem: Problem.of(error) }),
      );
      setCheck({ key, ...result });
    });
    return () => {
      isCurrent = false;
    };
  }, [key]);
  const { passed, problem } = check.key === key ? check : {};
  return html`
    <${Dialog} ...${dialog} isReady=${!hasCheck || !!passed} onConfirm=${() => queue.current.then(() => send()).then(onDone)}>
      ${children}
      <div role="status">
        ${passed ? prospect(passed, running) : body && hasCheck && !problem && html`<p class="notice plain">Checking…</p>`}
      </div>
      ${problem && html`<${Report} text=${problem.detail} />`}
      ${consent.boxes}
    <//>`;
}

/**
 * @param {object} props
 * @param {Pick<Job, "name" | "state" | "modules">} props.from The job as its user has seen it.
 * @param {(notice: Content) => void} props.notify
 * @param {Content} [props.children]
 */
export function SwapBackButton({ from, notify, children }) {
  const { run, isBusy, problem } = useAction();
  const swapBack = async () => {
    /** @type {Job} */
    const now = await call("GET", path`jobs/${from.name}`);
    // After someone else's swap, back would be forward.
    if (modules(now.modules) !== modules(from.modules) || isAtRest(now) !== isAtRest(from)) {
      throw new Problem({ title: "the job has changed meanwhile; its history has the way back", status: 409 });
    }
    notify(outcome("Swapped back", await call("POST", path`jobs/${from.name}/swap`, { back: true })));
  };
  return html`
    <button aria-disabled=${isBusy} onClick=${() => run(swapBack)}>${isBusy ? "Swapping back…" : children}</button>
    ${problem && html`<${Report} text=${problem.detail} />`}`;
}
