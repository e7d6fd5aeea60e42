// A job's rate over time.

import { rate, rounded } from "../format.js";
import { html } from "../html.js";
import { uPlot, useEffect, useRef, useState } from "../vendor/libraries.js";

/** A longer time between two rates, in seconds, is one in which the job did not run. */
const GAP = 5;

const darkness = matchMedia("(prefers-color-scheme: dark)");

/**
 * @param {HTMLElement} box
 * @param {boolean} hasAxes
 * @param {(index: number | null) => void} onPoint
 */
function draw(box, hasAxes, onPoint) {
  // A canvas cannot use CSS variables, so each redraw reads them.
  const color = (/** @type {string} */ name) => () => getComputedStyle(box).getPropertyValue(name);
  const axis = { show: hasAxes, stroke: color("--muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const clock = (/** @type {number} */ seconds) => new Date(seconds * 1000).toTimeString().slice(0, 8);
  /** @type {uPlot.Options} */
  const options = {
    width: box.clientWidth,
    height: box.clientHeight,
    padding: hasAxes ? [8, 26, 0, 0] : [2, 0, 1, 0],
    legend: { show: false },
    cursor: { show: hasAxes, y: false, drag: { x: false } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - 60), last] },
      y: { range: (_, __, most) => [0, most * 1.15 || 1] },
    },
    axes: [
      { ...axis, size: 22, space: 90, grid: { show: false }, values: (_, ticks) => ticks.map(clock) },
      {
        ...axis,
        size: 48,
        space: 26,
        grid: { stroke: color("--line"), width: 1 },
        values: (_, ticks) => ticks.map(rounded),
      },
    ],
    series: [{}, { stroke: color("--accent"), fill: color("--accent-wash"), width: 1.5, points: { show: false } }],
    hooks: { setCursor: [(plot) => onPoint(plot.cursor.idx ?? null)] },
  };
  return new uPlot(options, [[], []], box);
}

/**
 * @param {number[][]} rates
 * @returns {[number[], (number | null)[]]}
 */
function columns(rates) {
  const points = rates.flatMap(([time, value], at) => [
    ...(at > 0 && time - rates[at - 1][0] > GAP ? [{ time: time - 1, value: null }] : []),
    { time, value },
  ]);
  return [points.map(({ time }) => time), points.map(({ value }) => value)];
}

/** @param {{ rates: number[][], hasAxes?: boolean }} props */
export function RateChart({ rates, hasAxes = false }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | null} */ (null));
  const [pointed, setPointed] = useState(/** @type {number | null} */ (null));
  useEffect(() => {
    const own = /** @type {HTMLElement} */ (box.current);
    const drawn = draw(own, hasAxes, setPointed);
    const redraw = () => drawn.setSize({ width: own.clientWidth, height: own.clientHeight });
    const sizes = new ResizeObserver(redraw);
    sizes.observe(own);
    darkness.addEventListener("change", redraw);
    plot.current = drawn;
    return () => {
      sizes.disconnect();
      darkness.removeEventListener("change", redraw);
      drawn.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData(columns(rates)), [rates.at(-1)?.[0]]);
  const value = pointed === null ? null : plot.current?.data[1][pointed];
  const label = `Records read each second, at most ${rate(Math.max(0, ...rates.map(([, own]) => own)))}`;
  return html`
    <div class="chart ${hasAxes ? "" : "small"} ${rates.length > 0 ? "" : "blank"}" role="img" aria-label=${label}>
      <div ref=${box}></div>
      ${value != null && html`<span class="pointed">${rate(value)}</span>`}
    </div>`;
}
