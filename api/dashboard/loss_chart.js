// Training and validation loss by epoch, on a logarithmic scale.
import { call } from "./api.js";
import { axes, percent, roundValues, trace } from "./chart.js";
import { fill, h, set, svg } from "./dom.js";
import { subscribe } from "./feed.js";
import { count, loss, rounded } from "./format.js";
import { coalesced } from "./pace.js";
import { attempt } from "./widgets.js";

/** @typedef {import("./types.js").Loss} Loss */

const MOST_POINTS = 4000;
const REDRAW_REST_MS = 100;
/** @type {["training_loss" | "validation_loss", string][]} */
const SERIES = [["training_loss", "training"], ["validation_loss", "validation"]];

/**
 * Round values that are spread well on a logarithmic scale.
 * @param {number} low
 * @param {number} high
 */
function logValues(low, high) {
  if (high / low < 8) return roundValues(low, high, 5);
  const powers = roundValues(Math.floor(Math.log10(low)), Math.log10(high), 6, 1);
  const factors = high / low < 300 ? [1, 2, 5] : [1];
  return powers.flatMap((power) => factors.map((factor) => factor * 10 ** power)).filter((value) =>
    low <= value && value <= high
  );
}

/** @param {Loss[]} losses */
function curves(losses) {
  const series = SERIES.map(([key]) =>
    losses.map((point) => [point.epoch, point[key] ?? 0]).filter(([, value]) => value > 0)
  );
  const values = series.flat().map(([, value]) => value);
  if (values.length === 0) {
    return [
      svg("text", { x: "50%", y: "50%", "text-anchor": "middle" }, "No epoch has ended yet."),
    ];
  }
  const [low, high] = [Math.min(...values) / 1.1, Math.max(...values) * 1.1];
  const first = losses[0].epoch;
  const last = losses[losses.length - 1].epoch;
  const across = (/** @type {number} */ epoch) =>
    last > first ? (epoch - first) / (last - first) : 0.5;
  const up = (/** @type {number} */ value) => Math.log(value / low) / Math.log(high / low);
  const lines = series.flatMap((points, i) => [
    trace(points.map(([epoch, value]) => [across(epoch), up(value)]), `line ${SERIES[i][1]}`),
    ...points.slice(-1).map(([epoch, value]) =>
      svg("circle", {
        class: SERIES[i][1],
        r: 3.5,
        cx: percent(across(epoch)),
        cy: percent(1 - up(value)),
      })
    ),
  ]);
  return [
    ...axes(
      roundValues(first, last, 6, 1).map((epoch) => [across(epoch), count(epoch)]),
      logValues(low, high).map((
        value,
      ) => [up(value), value < 1e-4 ? value.toExponential(1) : rounded(value)]),
    ),
    ...lines,
  ];
}

/**
 * @param {import("./types.js").Route} route Of a train job.
 * @param {HTMLElement} slot The page's own, because the curve and the job fail for the same causes.
 */
export function lossChart({ id, signal }, slot) {
  /** @type {Loss[]} In the order of their epochs. */
  let losses = [];
  const plot = svg("svg", { class: "plot", role: "img" });
  const key = h("div", { class: "row" });

  const redraw = coalesced(() => {
    const latest = losses[losses.length - 1];
    fill(plot, curves(losses));
    fill(
      key,
      SERIES.map(([field, name]) =>
        h("span", { class: `key ${name}` }, `${name} `, h("strong", {}, loss(latest?.[field])))
      ),
    );
    set(plot, { "aria-label": `Loss curve up to epoch ${latest?.epoch ?? 0}` });
  }, REDRAW_REST_MS);

  const reload = coalesced(() =>
    attempt(slot, async () => {
      const { epochs, training_loss, validation_loss } = await call(`jobs/${id}/losses`, {
        signal,
      });
      const since = losses.filter(({ epoch }) => epoch > (epochs[epochs.length - 1] ?? -1));
      losses = epochs
        .map((/** @type {number} */ epoch, /** @type {number} */ i) => ({
          epoch,
          training_loss: training_loss[i],
          validation_loss: validation_loss[i],
        }))
        .concat(since);
      redraw();
    })
  );

  /** @param {Loss & {job: string}} point */
  function add(point) {
    if (point.job !== id) return;
    // A resumed run repeats the epochs after its last checkpoint.
    while (losses.length > 0 && losses[losses.length - 1].epoch >= point.epoch) losses.pop();
    losses.push(point);
    if (losses.length > MOST_POINTS) reload();
    redraw();
  }

  subscribe(["loss"], add, signal);
  subscribe(["snapshot"], reload, signal);
  subscribe(["status"], (job) => job.id === id && reload(), signal);
  reload();
  const title = h("div", { class: "row spread" }, h("h2", {}, "Loss by epoch"), key);
  return h("section", { class: "card losses" }, title, h("div", { class: "chart" }, plot));
}
