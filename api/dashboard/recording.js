// One recording: its facts, and a picture of the range that is chosen on its event rate.
import { fileButtons } from "./actions.js";
import { call, fetchPicture, queryText } from "./api.js";
import { fill, h, set } from "./dom.js";
import { bytes, count, duration, rounded, size } from "./format.js";
import { jobsOf } from "./jobs.js";
import { coalesced } from "./pace.js";
import { draw, legend } from "./picture.js";
import { rateChart } from "./rate_chart.js";
import { remember } from "./router.js";
import {
  attempt,
  card,
  errorSlot,
  facts,
  heading,
  linkButton,
  provenance,
  warnings,
} from "./widgets.js";

/** @param {import("./types.js").Recording} recording */
const recordingFacts = (recording) =>
  facts({
    Sensor: size(recording),
    Events: count(recording.events),
    "ON events": `${rounded((100 * recording.on_events) / recording.events)}%`,
    Length: duration(recording.t_last_us - recording.t_first_us),
    "First event": `${count(recording.t_first_us)} µs`,
    Format: recording.format,
    Size: bytes(recording.bytes),
    ...provenance(recording),
  });

/** @type {import("./types.js").View} */
export async function recordingView(route) {
  const { id, query, signal } = route;
  /** @type {import("./types.js").Recording} */
  const recording = await call(`recordings/${id}`, { signal });
  const whole = { start_us: recording.t_first_us, end_us: recording.t_last_us + 1 };
  let range = {
    start_us: Number(query.get("t_start_us") ?? whole.start_us),
    end_us: Number(query.get("t_end_us") ?? whole.end_us),
  };
  const slot = errorSlot();
  const pictureSlot = errorSlot();
  const canvas = h("canvas", {
    role: "img",
    "aria-label": "ON minus OFF events",
    width: recording.width,
    height: recording.height,
  });
  const caption = h("span", { class: "muted" });
  const encode = linkButton("Encode", "", "primary");
  const train = linkButton("Train", "");

  const bounds = () => ({
    t_start_us: range.start_us === whole.start_us ? null : range.start_us,
    t_end_us: range.end_us === whole.end_us ? null : range.end_us,
  });
  const showPicture = coalesced(() =>
    attempt(pictureSlot, async () => {
      const query = { t_start_us: range.start_us, t_end_us: range.end_us };
      draw(canvas, await fetchPicture(`recordings/${id}/preview.png`, { query, signal }));
      fill(caption, `ON minus OFF over ${duration(query.t_end_us - query.t_start_us)}`);
    })
  );
  // Safari allows a page 100 changes of its URL in 30 seconds.
  const noteRange = coalesced(() => signal.aborted || remember(bounds()), 350);
  function showRange() {
    const input = { recording: id, ...bounds() };
    set(encode, { href: `#/jobs/new${queryText(input)}` });
    set(train, { href: `#/jobs/new${queryText({ type: "train", ...input })}` });
    showPicture();
  }
  const rate = rateChart(route, whole, range, (chosen) => {
    range = chosen;
    showRange();
    noteRange();
  });
  showRange();

  const picture = h("div", { class: "stage" }, canvas);
  const key = h("div", { class: "row spread" }, caption, legend("diverging", "OFF", "ON"));
  return [
    heading(recording.name, {
      back: "recordings",
      actions: [encode, train, fileButtons("recordings", recording, slot)],
    }),
    slot,
    warnings(recording.warnings),
    h(
      "div",
      { class: "columns" },
      h("section", { class: "card scene" }, picture, pictureSlot, key, rate),
      card("Details", recordingFacts(recording)),
    ),
    await jobsOf(route, { recording: id }),
  ];
}
