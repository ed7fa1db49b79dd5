// One result in the player: its picture, what the frame holds, its channel and its colours.
import { downloadButton } from "./actions.js";
import { fetchPicture } from "./api.js";
import { fill, h, set } from "./dom.js";
import { count, instant, jobTitle, plural, rounded } from "./format.js";
import { recentCache } from "./pace.js";
import { draw, legend } from "./picture.js";
import { objectLink } from "./spec_facts.js";
import { select } from "./widgets.js";

/** @typedef {import("./types.js").Frame} Frame */
/** @typedef {{bitmap: ImageBitmap, channel: number, colormap: string}} Picture */

const COLORMAPS = ["viridis", "magma", "gray", "diverging"];
const KEPT_PIXELS = 32e6;
const MOST_KEPT_PICTURES = 500;

export class Pane {
  /**
   * @param {import("./track.js").Track} track
   * @param {boolean} titled
   * @param {HTMLElement} slot
   * @param {() => void} onchange
   */
  constructor(track, titled, slot, onchange) {
    const { about, job } = track;
    this.track = track;
    this.look = { channel: 0, colormap: about.colormap };
    this.n = 0;
    /** @type {ReturnType<typeof recentCache<Picture>>} */
    this.pictures = recentCache(
      Math.min(MOST_KEPT_PICTURES, Math.ceil(KEPT_PIXELS / (about.width * about.height))),
    );
    this.canvas = h("canvas", { role: "img", width: about.width, height: about.height });
    this.absent = h("p", { class: "absent", hidden: true }, "No grid at this time");
    this.caption = h("p", { class: "caption figures" });
    this.key = h("span");

    const change = (/** @type {object} */ look) => Object.assign(this.look, look) && onchange();
    const channels = Array.from(
      { length: about.channels },
      (_, i) => /** @type {[string, string]} */ ([String(i), `Channel ${i}`]),
    );
    const tools = h(
      "div",
      { class: "row" },
      about.channels > 1 &&
        set(select(channels, "0", (channel) => change({ channel: Number(channel) })), {
          "aria-label": "Channel",
        }),
      set(select(COLORMAPS, about.colormap, (colormap) => change({ colormap })), {
        "aria-label": "Colour map",
      }),
      set(downloadButton(".npy", () => `${track.path}/${this.n}.npy`, slot), {
        "aria-label": "Download this grid as .npy",
      }),
    );
    const model = job.spec.representation === "lstm" &&
      h("span", { class: "hint" }, objectLink("models", job.spec.model));
    this.element = h(
      "section",
      { class: "pane", "aria-label": jobTitle(job) },
      titled && h("h2", {}, h("a", { href: `#/jobs/${job.id}` }, jobTitle(job)), model),
      h("div", { class: "stage" }, this.canvas, this.absent),
      this.caption,
      h("div", { class: "row spread" }, tools, this.key),
    );
  }

  /** @param {Frame} frame */
  picture({ n }) {
    const { path, signal } = this.track;
    const look = { ...this.look };
    const load = async () => ({
      ...look,
      bitmap: await fetchPicture(`${path}/${n}.png`, { query: look, signal }),
    });
    return this.pictures(`${n} ${look.channel} ${look.colormap}`, load);
  }

  /**
   * @param {import("./timeline.js").Moment} moment
   * @param {number} index Of this pane.
   * @param {Picture} [picture]
   */
  show({ clip, t_us, frames }, index, picture) {
    const [frame, lane] = [frames[index], clip.lanes[index]];
    const { about, job } = this.track;
    this.absent.hidden = false;
    if (!frame || !lane || !picture) return void fill(this.caption, "This clip gave no grid.");
    const own_us = lane.origin_us + t_us;
    const ended = frame.n === lane.last.n && own_us > frame.t_end_us;
    this.absent.hidden = frame.t_start_us <= own_us && !ended;
    this.n = frame.n;
    draw(this.canvas, picture.bitmap);
    const place = `Grid ${count(frame.n + 1)} of ${count(about.count)}`;
    const [from, to] = [frame.t_start_us, frame.t_end_us].map((edge_us) =>
      instant(edge_us - lane.origin_us, clip.span_us)
    );
    const origin = [about.class_names[frame.label ?? -1], frame.clip_name].filter(Boolean).join(
      " · ",
    );
    set(this.canvas, { "aria-label": place });
    fill(
      this.caption,
      h("strong", {}, place),
      h("span", {}, `${from} to ${to}`),
      h("span", {}, plural(frame.events, "event")),
    );
    if (job.result?.clips > 1) {
      this.caption.append(h("span", { class: "origin", title: origin }, origin));
    }
    const [low, high] = about.ranges[picture.channel];
    fill(this.key, legend(picture.colormap, rounded(low), rounded(high)));
  }
}
