// Plays one result, or two side by side, under one set of controls.
import { fill, h, set } from "./dom.js";
import { count, instant } from "./format.js";
import { Pane } from "./pane.js";
import { Playback } from "./playback.js";
import { Timeline } from "./timeline.js";
import { Track } from "./track.js";
import { errorSlot, icon, iconButton, select, showError } from "./widgets.js";

/** @typedef {import("./timeline.js").Moment} Moment */

const SPEEDS = [0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10, 100];
const COMFORTABLE_GRIDS_PER_S = 15;

/**
 * Real time, or as much slower as it takes to follow the grids.
 * @param {import("./timeline.js").Clip} clip
 */
function comfortableSpeed({ lanes, span_us }) {
  const grids = Math.max(
    ...lanes.map((lane) => (lane ? lane.last.place - lane.first.place + 1 : 1)),
  );
  const most = Math.min(1, (Math.min(COMFORTABLE_GRIDS_PER_S, 2 * grids) * span_us) / 1e6 / grids);
  return SPEEDS.filter((speed) => speed <= most).pop() ?? SPEEDS[0];
}

/** @param {Playback} playback @param {number} clips */
function clipControls(playback, clips) {
  const { timeline } = playback;
  const number = h("input", { type: "number", min: 1, max: clips, "aria-label": "Clip" });
  const turn = (/** @type {number} */ direction) => () =>
    playback.move(({ clip }) => timeline.nextClip(clip, direction));
  number.addEventListener("change", () => {
    const wanted = Math.max(1, Math.min(clips, Math.round(Number(number.value))));
    playback.jump(() => timeline.openClip(wanted - 1));
  });
  const [before, after] = [
    iconButton("left", "Previous clip", turn(-1)),
    iconButton("right", "Next clip", turn(1)),
  ];
  return {
    number,
    element: h(
      "div",
      { class: "row clips", hidden: clips < 2 },
      before,
      "Clip",
      number,
      `of ${count(clips)}`,
      after,
    ),
  };
}

/** @param {Playback} playback */
function transport(playback) {
  const { timeline } = playback;
  const toggle = () => playback.setPlaying(!playback.playing);
  const step = (/** @type {number} */ direction) => () => {
    playback.setPlaying(false);
    playback.move((moment) => timeline.step(moment, direction));
  };
  /** @type {Record<string, () => void>} */
  const keys = {
    " ": toggle,
    ArrowLeft: step(-1),
    ArrowDown: step(-1),
    ArrowRight: step(1),
    ArrowUp: step(1),
  };
  const play = iconButton("play", "Play", toggle);
  play.classList.add("primary");
  const scrubber = h("input", { type: "range", min: 0, value: 0, "aria-label": "Time" });
  const clock = h("span", { class: "clock figures" });
  const clips = clipControls(
    playback,
    Math.max(...timeline.tracks.map(({ job }) => job.result?.clips)),
  );
  const speeds = SPEEDS.map((
    speed,
  ) => /** @type {[string, string]} */ ([String(speed), `${speed}×`]));
  const speed = select(
    speeds,
    String(playback.speed),
    (value) => Object.assign(playback, { speed: Number(value) }).refresh(),
  );

  scrubber.addEventListener("input", () => {
    const t_us = scrubber.valueAsNumber;
    playback.setPlaying(false);
    playback.jump(({ clip }) => timeline.seek(clip, t_us));
  });
  scrubber.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });

  const buttons = h(
    "div",
    { class: "row" },
    iconButton("previous", "Previous grid", step(-1)),
    play,
    iconButton("next", "Next grid", step(1)),
  );
  set(speed, { "aria-label": "Speed", title: "Speed, where 1× is real time" });
  return {
    element: h(
      "div",
      { class: "row transport", role: "group", "aria-label": "Playback" },
      buttons,
      scrubber,
      clock,
      speed,
      clips.element,
    ),
    /** @param {boolean} playing */
    showPlaying(playing) {
      const label = playing ? "Pause" : "Play";
      set(fill(play, icon(playing ? "pause" : "play")), { "aria-label": label, title: label });
    },
    /** @param {Moment} moment */
    show({ clip, t_us }) {
      const [now, end] = [t_us, clip.span_us].map((time_us) => instant(time_us, clip.span_us));
      set(scrubber, { max: clip.span_us - 1, "aria-valuetext": now });
      // A thumb that is being dragged is ahead of the picture.
      if (playback.moves.length === 0) scrubber.value = String(t_us);
      if (!playback.playing || document.activeElement !== clips.number) {
        clips.number.value = String(clip.number + 1);
      }
      fill(clock, now.padStart(end.length, "\u2007"), h("span", { class: "muted" }, ` / ${end}`));
    },
  };
}

/**
 * @param {HTMLElement} element
 * @param {HTMLElement} slot
 * @param {import("./types.js").Job[]} jobs
 * @param {AbortSignal} signal
 */
async function build(element, slot, jobs, signal) {
  const timeline = new Timeline(await Promise.all(jobs.map((job) => Track.open(job, signal))));
  const panes = timeline.tracks.map((track) =>
    new Pane(track, jobs.length > 1, slot, () => playback.refresh())
  );

  /** @param {Moment} moment */
  async function prepare(moment) {
    const pictures = await Promise.all(
      moment.frames.map((frame, i) => frame && panes[i].picture(frame)),
    );
    return () => {
      panes.forEach((pane, i) => pane.show(moment, i, pictures[i]));
      controls.show(moment);
      fill(slot);
    };
  }

  /** @type {Playback} */
  const playback = new Playback(timeline, await timeline.start(), {
    prepare,
    onplay: (playing) => controls.showPlaying(playing),
    onerror: (error) => showError(slot, error),
  });
  playback.speed = comfortableSpeed(playback.moment.clip);
  const controls = transport(playback);
  const apart = !timeline.oneClock &&
    h(
      "p",
      { class: "hint" },
      "These results are of different inputs, so each is timed from its own start.",
    );
  fill(
    element,
    h("div", { class: "panes" }, panes.map((pane) => pane.element)),
    slot,
    controls.element,
    apart,
  );
  signal.addEventListener("abort", () => playback.setPlaying(false));
  playback.refresh();
}

/**
 * @param {import("./types.js").Job[]} jobs Encode jobs that have their grids.
 * @param {AbortSignal} signal
 */
export function player(jobs, signal) {
  const slot = errorSlot();
  const waiting = h("div", { class: "stage" });
  const element = h("div", { class: "card player" }, waiting, slot);
  build(element, slot, jobs, signal).catch((error) => {
    waiting.remove();
    showError(slot, error);
  });
  return element;
}
