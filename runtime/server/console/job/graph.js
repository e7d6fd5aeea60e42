// The live graph. Steps are links, laid over a drawing of their chains and edges.

/** @import { Job, Step } from "../types.js" */
import { percent, rate, rounded } from "../format.js";
import { html } from "../html.js";
import { Meter } from "../parts/basics.js";
import { Graph, layout, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../vendor/libraries.js";

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {Point & { width: number, height: number }} Box Its point is its middle. */

const STEP = { width: 208, height: 68 };

/** A wider graph gets more of the page, and is shrunk to fit, though by itself only while it stays legible. */
const WIDE = 640;
const ZOOM = { least: 0.2, fitted: 0.45, detailed: 0.7, step: 1.3 };

/** The most letters of an edge's label, and the width of each. */
const LABEL = { letters: 34, width: 6.8, height: 16 };

/** @param {Step[]} steps */
function layOut(steps) {
  const graph = new Graph({ compound: true, multigraph: true });
  graph.setGraph({ nodesep: 18, edgesep: 12, ranksep: 18, marginx: 12, marginy: 12 });
  const index = new Map(steps.map((step, at) => [step.id, at]));
  const chains = [...new Set(steps.map((step) => step.chain))];
  for (const chain of chains) graph.setNode(`chain ${chain}`, {});
  for (const [at, step] of steps.entries()) {
    graph.setNode(`${at}`, { ...STEP }).setParent(`${at}`, `chain ${step.chain}`);
    for (const [number, { step: from, output, partitioner }] of step.inputs.entries()) {
      const text = [output.slice(from.length + 1), partitioner].filter(Boolean).join(": ");
      const shown = text.length > LABEL.letters ? `${text.slice(0, LABEL.letters - 1)}…` : text;
      const room = text ? { width: shown.length * LABEL.width + 12, height: LABEL.height, labelpos: "c" } : {};
      graph.setEdge(`${index.get(from)}`, `${at}`, { ...room, text, shown, isExchange: !!partitioner }, `${number}`);
    }
  }
  layout(graph);
  const boxes = steps.map((_, at) => /** @type {Box} */ (graph.node(`${at}`)));
  const rows = new Set(boxes.map(({ y }) => y));
  return {
    size: /** @type {{ width: number, height: number }} */ (graph.graph()),
    steps: boxes,
    chains: chains.map((chain) => ({ chain, .../** @type {Box} */ (graph.node(`chain ${chain}`)) })),
    edges: graph.edges().map((edge) => {
      const own = /** @type {Box & { points: Point[], text: string, shown: string, isExchange: boolean }} */ (
        graph.edge(edge)
      );
      const [from, to] = [edge.v, edge.w].map((step) => /** @type {Point} */ (graph.node(step)));
      return { ...own, line: curve([from, ...own.points.slice(1, -1), to], rows) };
    }),
  };
}

/**
 * An edge runs straight down beside each row of steps, and sideways only between the rows.
 * @param {Point[]} points
 * @param {Set<number>} rows The height of each row's middle.
 */
function curve(points, rows) {
  const beside = (/** @type {Point} */ { x, y }) => [-0.5, 0.5].map((side) => ({ x, y: y + side * STEP.height }));
  const [first, ...rest] = points.flatMap((point) => (rows.has(point.y) ? beside(point) : [point])).slice(1, -1);
  const bends = rest.map(({ x, y }, at) => {
    const before = rest[at - 1] ?? first;
    return `C${before.x},${y} ${x},${before.y} ${x},${y}`;
  });
  return `M${first.x},${first.y}${bends.join("")}`;
}

/** @param {ReturnType<typeof layOut>} laid */
function drawing({ size, chains, edges }) {
  const corner = (/** @type {Box} */ { x, y, width, height }) => ({
    x: x - width / 2,
    y: y - height / 2,
    width,
    height,
  });
  const label = (/** @type {typeof edges[number]} */ edge) => html`
    <g class="label"><title>${edge.text}</title><rect rx="8" ...${corner(edge)} /><text x=${edge.x} y=${edge.y + 4}>${edge.shown}</text></g>`;
  return html`
    <svg width=${size.width} height=${size.height} aria-hidden="true">
      <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="90"><path d="M0,0L8,4L0,8z" /></marker>
      ${chains.map((chain) => html`<rect class="chain" rx="10" ...${corner(chain)} />`)}
      ${edges.map((edge) => html`<path class=${edge.isExchange ? "edge exchange" : "edge"} d=${edge.line} marker-end="url(#arrow)" />`)}
      ${edges.filter((edge) => edge.text).map(label)}
    </svg>`;
}

/** @type {(job: Job, step: Step) => [string, string] | null} A class and a text. */
function flag(job, step) {
  if (job.error?.startsWith(`error: step \`${step.id}\``)) return ["failed", "failed"];
  if (step.waiting) return ["hot", "waiting"];
  if (step.id === job.bottleneck) return ["hot", "bottleneck"];
  return step.errors + step.late > 0
    ? ["flawed", `${rounded(step.errors + step.late)} ${step.errors > 0 ? "set aside" : "late"}`]
    : null;
}

/** @param {{ job: Job, chosen: string, link: (job: Job, step: string) => string }} props */
export function JobGraph({ job, chosen, link }) {
  const shape = JSON.stringify(job.steps.map(({ id, chain, inputs }) => [id, chain, inputs]));
  const laid = useMemo(() => layOut(job.steps), [shape]);
  const drawn = useMemo(() => drawing(laid), [laid]);
  const view = useRef(/** @type {HTMLElement | null} */ (null));
  const [room, setRoom] = useState(Number.POSITIVE_INFINITY);
  const [wanted, setZoom] = useState(/** @type {number | null} */ (null));
  const zoom = wanted ?? Math.min(1, Math.max(ZOOM.fitted, (room - 1) / laid.size.width));
  const zoomBy = (/** @type {number} */ factor) => () => setZoom(Math.min(1, Math.max(ZOOM.least, zoom * factor)));
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(([{ contentRect }]) => setRoom(contentRect.width));
    sizes.observe(/** @type {HTMLElement} */ (view.current));
    return () => sizes.disconnect();
  }, []);
  useEffect(() => {
    const [own, box] = [
      /** @type {HTMLElement} */ (view.current),
      laid.steps[job.steps.findIndex(({ id }) => id === chosen)],
    ];
    const [x, y] = [box.x * zoom, box.y * zoom];
    const isInSight = (/** @type {number} */ at, /** @type {number} */ length) => at > 0 && at < length;
    if (!isInSight(x - own.scrollLeft, own.clientWidth) || !isInSight(y - own.scrollTop, own.clientHeight)) {
      own.scrollTo(x - own.clientWidth / 2, y - own.clientHeight / 2);
    }
  }, [chosen, laid, zoom]);
  const node = (/** @type {Step} */ step, /** @type {number} */ at) => {
    const [{ x, y, width, height }, [kind, text]] = [laid.steps[at], flag(job, step) ?? ["", ""]];
    const style = {
      left: `${x - width / 2}px`,
      top: `${y - height / 2}px`,
      width: `${width}px`,
      height: `${height}px`,
    };
    return html`
      <a key=${step.id} class="step ${kind}" style=${style} href=${link(job, step.id)} title=${step.id} aria-current=${step.id === chosen}>
        <strong class="clipped">${step.id}</strong>
        <span class="flag">${text}</span>
        <span class="muted clipped">${step.verb} ×${step.parallelism}</span>
        <span>${rate(step.pace.rate_out)}</span>
        <${Meter} share=${step.pace.busy} kind=${kind}>${percent(step.pace.busy)} busy<//>
      </a>`;
  };
  return html`
    <div class="graph ${laid.size.width > WIDE ? "broad" : ""} ${zoom < ZOOM.detailed ? "far" : ""}" ref=${view}>
      <div style=${{ width: `${laid.size.width}px`, height: `${laid.size.height}px`, zoom }}>${drawn}${job.steps.map(node)}</div>
    </div>
    <div class="card-head">
      <p class="muted legend">Shaded boxes are chains, and dashed lines exchanges. ×2 means two subtasks.</p>
      <button aria-label="Zoom out" aria-disabled=${zoom <= ZOOM.least} onClick=${zoomBy(1 / ZOOM.step)}>−</button>
      <button aria-label="Zoom in" aria-disabled=${zoom >= 1} onClick=${zoomBy(ZOOM.step)}>+</button>
    </div>`;
}
