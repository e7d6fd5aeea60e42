// What ran when.

import { duration, isAtRest, modules, NONE, time } from "../format.js";
import { html } from "../html.js";
import { Badge, Card, table } from "../parts/basics.js";
import { SwapBackButton } from "./changing.js";

/** @param {import("./page.js").TabProps} props */
export function HistoryTab({ job, notify }) {
  const before = job.previous_modules && modules(job.previous_modules);
  const target = before === modules(job.modules) ? "its earlier config" : before;
  const back =
    before &&
    html`<${SwapBackButton} from=${job} notify=${notify}>Swap back to ${target}${isAtRest(job) && ", and start"}<//>`;
  return html`
    <${Card} title="History" tools=${back}>
      ${table("History", job.history.toReversed(), (own) => own.time + own.event, [
        ["Time", (own) => time(own.time)],
        ["Event", (own) => html`<${Badge} state=${own.event} />`],
        ["Modules", (own) => html`${modules(own.modules) || NONE}<div class="muted">${own.detail}</div>`, "text"],
        ["Pause", (own) => (own.pause_ms == null ? NONE : duration(own.pause_ms / 1000)), "number"],
        ["Savepoint", (own) => (own.savepoint ? html`<code>${own.savepoint}</code>` : NONE), "number"],
      ])}
    <//>`;
}
