// What a job's functions and print sinks have printed, and the server has noted.

import { path } from "../api.js";
import { useLines } from "../hooks.js";
import { html } from "../html.js";
import { bound, Card } from "../parts/basics.js";
import { Lines, PauseButton } from "../parts/lines.js";
import { useMemo, useState } from "../vendor/libraries.js";

/** As many are searched as the server keeps, but fewer are drawn. */
const KEPT = 10_000;
const SHOWN = 500;

/** @param {import("./page.js").TabProps} props */
export function LogsTab({ job }) {
  const [isFollowing, setFollowing] = useState(true);
  const [sought, setSought] = useState("");
  const lines = useLines(path`jobs/${job.name}/logs?`, KEPT, isFollowing);
  const found = useMemo(
    () =>
      lines?.filter(({ from, text }) => `${from} ${text}`.toLowerCase().includes(sought.toLowerCase())).slice(-SHOWN),
    [lines, sought],
  );
  const tools = html`
    ${found?.length === SHOWN && html`<span class="muted">the last ${SHOWN} lines</span>`}
    <input type="search" aria-label="Filter" placeholder="Filter" ...${bound(sought, setSought)} />
    <${PauseButton} isFollowing=${isFollowing} onChange=${setFollowing} />`;
  return html`
    <div class="logs">
      <${Card} title="Logs" tools=${tools}>
        <${Lines} label="Logs" lines=${found}>${lines && (sought ? "No line has that." : "Nothing has been printed.")}<//>
      <//>
    </div>`;
}
