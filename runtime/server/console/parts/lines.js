// Lines that keep coming: a log, or a sample.

/** @import { Content, LogLine } from "../types.js" */
import { time } from "../format.js";
import { html } from "../html.js";
import { useLayoutEffect, useMemo, useRef } from "../vendor/libraries.js";

/**
 * It keeps to the last line, unless its reader has scrolled away from that.
 * @param {{ label: string, lines?: LogLine[], children?: Content }} props `children` stand in while it has none.
 */
export function Lines({ label, lines, children }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [lines]);
  const scrolled = (/** @type {{ currentTarget: HTMLElement }} */ { currentTarget: own }) => {
    isAtEnd.current = own.scrollHeight - own.scrollTop - own.clientHeight < 24;
  };
  const line = (/** @type {LogLine} */ own) =>
    html`<div key=${own.number + own.time}><time>${time(own.time)}</time><b>${own.from}</b><span>${own.text}</span></div>`;
  const rows = useMemo(() => lines?.map(line), [lines]);
  return html`
    <div class="lines" ref=${box} role="log" aria-live="off" aria-label=${label} tabindex="0" onScroll=${scrolled}>
      ${rows?.length ? rows : html`<p class="muted">${children}</p>`}
    </div>`;
}

/** @param {{ isFollowing: boolean, onChange: (isFollowing: boolean) => void }} props */
export function PauseButton({ isFollowing, onChange }) {
  return html`<button onClick=${() => onChange(!isFollowing)}>${isFollowing ? "Pause" : "Follow"}</button>`;
}
