// One result's index of frames, fetched a page at a time, so that its length does not matter.
import { call, Problem } from "./api.js";
import { recentCache } from "./pace.js";

/** @typedef {import("./types.js").Frame} Frame */
/** @typedef {import("./types.js").Frames} Frames */

const PAGE_FRAMES = 200;
const KEPT_PAGES = 16;
const FAR_US = Number.MAX_SAFE_INTEGER;

/**
 * A clip's frames in the order of their times, where the job listed its windows in another: the
 * number of each within the clip, and the times that its windows cover.
 * @param {import("./types.js").Spec} spec
 */
function timeOrder({ window, stack }) {
  /** @type {number[]} */
  const ends_us = window.ends_us ?? [];
  if (ends_us.every((end_us, i) => i === 0 || ends_us[i - 1] <= end_us)) return null;
  return Array.from({ length: Math.ceil(ends_us.length / stack) }, (_, number) => {
    const own_us = ends_us.slice(number * stack, (number + 1) * stack);
    // The spec does not tell where a window of so many events starts.
    const t_start_us = Math.min(...own_us) - (window.duration_us ?? 0);
    return { number, times: { t_start_us, t_end_us: Math.max(...own_us) } };
  }).sort((a, b) => a.times.t_start_us - b.times.t_start_us);
}

export class Track {
  /** @param {import("./types.js").Job} job @param {AbortSignal} signal */
  static async open(job, signal) {
    const path = `artifacts/${job.artifacts[0].id}/frames`;
    return new Track(job, path, await call(path, { query: { limit: 1 }, signal }), signal);
  }

  /**
   * @param {import("./types.js").Job} job
   * @param {string} path
   * @param {Frames} about
   * @param {AbortSignal} signal
   */
  constructor(job, path, about, signal) {
    this.job = job;
    this.path = path;
    this.about = about;
    this.signal = signal;
    this.order = timeOrder(job.spec);
    /** A stack's listed times are its first and last windows', which then need not be the outermost. */
    this.covers = job.spec.stack > 1 ? this.order?.map(({ times }) => times) : undefined;
    /** @type {ReturnType<typeof recentCache<Frame[]>>} */
    this.pages = recentCache(KEPT_PAGES);
  }

  /** @param {import("./api.js").Query} query @returns {Promise<Frame[]>} */
  async fetch(query) {
    /** @type {Frames} */
    const { items } = await call(this.path, { query, signal: this.signal });
    return items.map((frame) => ({ ...frame, place: frame.n }));
  }

  /** @param {number} place @returns {Promise<Frame | undefined>} */
  async frame(place) {
    if (place < 0 || place >= this.about.count) return undefined;
    const within = this.order ? place % this.order.length : 0;
    const n = place - within + (this.order?.[within].number ?? 0);
    const cursor = n - (n % PAGE_FRAMES);
    const page = await this.pages(cursor, () => this.fetch({ cursor, limit: PAGE_FRAMES }));
    return { ...page[n - cursor], ...this.covers?.[within], place };
  }

  /**
   * The clip's frame that holds the time, or the nearest.
   * @param {number} clip
   * @param {number} t_us
   */
  async frameAt(clip, t_us) {
    if (!this.order) return (await this.fetch({ clip, t_us, limit: 1 }))[0];
    const [{ n: first }] = await this.fetch({ clip, limit: 1 });
    const at = (/** @type {number} */ place) => /** @type {Promise<Frame>} */ (this.frame(place));
    let [low, high] = [first, first + this.order.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((await at(middle)).t_start_us <= t_us) low = middle;
      else high = middle - 1;
    }
    return at(low);
  }

  /**
   * A clip's first and last frames and the time at which it ends, unless it gave no grid.
   * @param {number} clip
   */
  async extent(clip) {
    try {
      const [first, last] = await Promise.all(
        [-FAR_US, FAR_US].map((t_us) => this.frameAt(clip, t_us)),
      );
      const t_end_us = (this.covers ?? []).reduce(
        (latest_us, { t_end_us }) => Math.max(latest_us, t_end_us),
        last.t_end_us,
      );
      return { first, last, t_end_us };
    } catch (error) {
      if (error instanceof Problem && error.status === 422) return undefined;
      throw error;
    }
  }
}
