// What the charts share. They are laid out in percent, so they fit any width without a redraw.
import { svg } from "./dom.js";

/** @typedef {[fraction: number, label: string]} Tick */

/** @param {number} fraction */
export const percent = (fraction) => `${(100 * fraction).toFixed(3)}%`;

/**
 * Round values from low to high.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 * @param {number} least_step
 */
export function roundValues(low, high, most, least_step = 0) {
  const rough = Math.max((high - low) / most, least_step);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** @param {Tick[]} across @param {Tick[]} up */
export const axes = (across, up) => [
  ...up.flatMap(([fraction, label]) => [
    svg("line", {
      class: "rule",
      x2: "100%",
      y1: percent(1 - fraction),
      y2: percent(1 - fraction),
    }),
    svg("text", { x: -8, y: percent(1 - fraction), dy: 4, "text-anchor": "end" }, label),
  ]),
  ...across.map(([fraction, label]) =>
    svg("text", { x: percent(fraction), y: "100%", dy: 18, "text-anchor": "middle" }, label)
  ),
];

/** @param {number[][]} points Fractions of the width and the height. @param {string} look */
export function trace(points, look) {
  const path = points.map(([x, y]) => `${x.toFixed(5)},${(1 - y).toFixed(5)}`).join(" ");
  return svg(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    svg("polyline", { class: look, points: path }),
  );
}
