// A recording's event rate, on which a time range is chosen by pointer or keyboard.
import { call } from "./api.js";
import { axes, percent, roundValues, trace } from "./chart.js";
import { fill, h, set, svg } from "./dom.js";
import { compact, instant, rounded, timeUnit } from "./format.js";
import { coalesced } from "./pace.js";
import { attempt, button, errorSlot } from "./widgets.js";

/** @typedef {import("./types.js").TimeRange} TimeRange */
/** @typedef {"start_us" | "end_us"} Edge */

const BINS = 240;
const GRIP_PX = 10;
/** @type {Edge[]} */
const EDGES = ["start_us", "end_us"];
/** @type {Record<string, number>} What a key moves an edge by, as a share of the chart. */
const KEY_STEPS = {
  ArrowLeft: -0.01,
  ArrowDown: -0.01,
  ArrowRight: 0.01,
  ArrowUp: 0.01,
  PageDown: -0.1,
  PageUp: 0.1,
  Home: -1,
  End: 1,
};

/** @param {TimeRange} range */
const span = (range) => range.end_us - range.start_us;
/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.round(Math.max(low, Math.min(high, value)));

/**
 * @param {{edges_us: number[], events: number[]}} histogram
 * @param {TimeRange} view
 * @param {number} origin_us
 */
function rateCurve({ edges_us, events }, view, origin_us) {
  const rates = events.map((events, i) =>
    (1e6 * events) / Math.max(1, edges_us[i + 1] - edges_us[i])
  );
  const top = 1.08 * Math.max(1, ...rates);
  const across = (/** @type {number} */ t_us) => (t_us - view.start_us) / span(view);
  const steps = rates.flatMap((rate, i) =>
    [edges_us[i], edges_us[i + 1]].map((t_us) => [across(t_us), rate / top])
  );
  const unit = timeUnit(view.end_us - origin_us);
  const times = roundValues(view.start_us - origin_us, view.end_us - origin_us, 5, 1);
  return [
    ...axes(
      times.map((
        t_us,
      ) => [across(origin_us + t_us), `${rounded(t_us / unit.us, 10)} ${unit.name}`]),
      roundValues(0, top, 3).map((rate) => [rate / top, compact(rate)]),
    ),
    trace([[0, 0], ...steps, [1, 0]], "area"),
  ];
}

/**
 * @param {import("./types.js").Route} route
 * @param {TimeRange} whole
 * @param {TimeRange} range
 * @param {(range: TimeRange) => void} onchange
 */
export function rateChart({ id, signal }, whole, range, onchange) {
  let view = whole;
  const unit = timeUnit(span(whole));
  const slot = errorSlot();
  const curve = svg("g", { "aria-hidden": "true" });
  const shades = EDGES.map(() => svg("rect", { class: "shade", height: "100%" }));
  const handles = EDGES.map((edge, i) =>
    svg("rect", {
      class: "handle",
      width: 6,
      height: "100%",
      rx: 3,
      tabindex: 0,
      role: "slider",
      "aria-label": ["Start of the range", "End of the range"][i],
      "aria-valuemin": 0,
      "aria-valuemax": span(whole),
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const step = KEY_STEPS[event.key];
        if (!step) return;
        event.preventDefault();
        const by_us = Math.sign(step) * Math.max(1, Math.abs(step) * span(view));
        if (event.shiftKey) slide(range, by_us);
        else moveEdge(edge, range[edge] + by_us);
      },
    })
  );
  const inputs = EDGES.map((edge, i) =>
    h("input", {
      type: "number",
      step: "any",
      min: 0,
      "aria-label": `${["From", "To"][i]}, in ${unit.name}`,
      onchange: (/** @type {any} */ { target }) =>
        moveEdge(
          edge,
          target.value ? whole.start_us + target.valueAsNumber * unit.us : whole[edge],
        ),
    })
  );
  const plot = svg("svg", { class: "plot" }, curve, shades, handles);

  function showRange() {
    EDGES.forEach((edge, i) => {
      const at = Math.max(0, Math.min(1, (range[edge] - view.start_us) / span(view)));
      const offset_us = range[edge] - whole.start_us;
      set(shades[i], { x: percent(i ? at : 0), width: percent(i ? 1 - at : at) });
      set(handles[i], {
        x: percent(at),
        "aria-valuenow": offset_us,
        "aria-valuetext": instant(offset_us, span(whole)),
      });
      inputs[i].value = String(offset_us / unit.us);
    });
  }

  /** @param {TimeRange} chosen */
  function choose(chosen) {
    range = chosen;
    showRange();
    onchange(range);
  }

  /** @param {Edge} edge @param {number} t_us */
  function moveEdge(edge, t_us) {
    const [low, high] = edge === "start_us"
      ? [whole.start_us, range.end_us - 1]
      : [range.start_us + 1, whole.end_us];
    choose({ ...range, [edge]: clamp(t_us, low, high) });
  }

  /** @param {TimeRange} from @param {number} by_us */
  function slide(from, by_us) {
    const start_us = clamp(from.start_us + by_us, whole.start_us, whole.end_us - span(from));
    choose({ start_us, end_us: start_us + span(from) });
  }

  // A drag moves the edge that it starts on, slides a range that it starts in, or else draws a new one.
  plot.addEventListener("pointerdown", (down) => {
    const box = plot.getBoundingClientRect();
    const us_per_px = span(view) / box.width;
    const timeAt = (/** @type {PointerEvent} */ event) =>
      clamp(view.start_us + (event.clientX - box.left) * us_per_px, view.start_us, view.end_us);
    const [from, anchor_us] = [range, timeAt(down)];
    const distance = (/** @type {Edge} */ edge) => Math.abs(from[edge] - anchor_us);
    const nearest = distance("start_us") < distance("end_us") ? "start_us" : "end_us";
    plot.setPointerCapture(down.pointerId);
    plot.onpointermove = (move) => {
      const t_us = timeAt(move);
      if (distance(nearest) < GRIP_PX * us_per_px) moveEdge(nearest, t_us);
      else if (span(from) < span(view) && from.start_us < anchor_us && anchor_us < from.end_us) {
        slide(from, t_us - anchor_us);
      } else if (t_us !== anchor_us) {
        choose({ start_us: Math.min(anchor_us, t_us), end_us: Math.max(anchor_us, t_us) });
      }
    };
  });
  plot.addEventListener("lostpointercapture", () => (plot.onpointermove = null));

  const loadCurve = coalesced(() =>
    attempt(slot, async () => {
      const asked = view;
      const query = {
        t_start_us: asked.start_us,
        t_end_us: asked.end_us,
        bins: Math.min(BINS, span(asked)),
      };
      fill(
        curve,
        rateCurve(await call(`recordings/${id}/rate`, { query, signal }), asked, whole.start_us),
      );
    })
  );

  /** @param {TimeRange} to */
  function zoom(to) {
    view = to;
    showRange();
    loadCurve();
  }

  function reset() {
    choose(whole);
    zoom(whole);
  }

  zoom(whole);
  return h(
    "div",
    { class: "stack rate" },
    h(
      "div",
      { class: "row spread" },
      h("h2", {}, "Events per second"),
      h(
        "div",
        { class: "row" },
        inputs[0],
        "to",
        inputs[1],
        unit.name,
        button("Zoom", () => zoom(range), "small"),
        button("Reset", reset, "small"),
      ),
    ),
    h("div", { class: "chart" }, plot),
    slot,
    h(
      "p",
      { class: "hint" },
      "Drag across the chart to choose a range. The picture and a new job take it.",
    ),
  );
}
