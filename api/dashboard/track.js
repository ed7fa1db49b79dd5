// One result's index of frames, fetched a page at a time, so that its length does not matter.
import { call } from "./api.js";
import { recentCache } from "./pace.js";

/** @typedef {import("./types.js").Frame} Frame */
/** @typedef {import("./types.js").Frames} Frames */

const PAGE_FRAMES = 200;
const KEPT_PAGES = 16;
const FAR_US = Number.MAX_SAFE_INTEGER;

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
    /** @type {ReturnType<typeof recentCache<Frame[]>>} */
    this.pages = recentCache(KEPT_PAGES);
  }

  /** @param {import("./api.js").Query} query @returns {Promise<Frame[]>} */
  async fetch(query) {
    return (await call(this.path, { query, signal: this.signal })).items;
  }

  /** @param {number} n @returns {Promise<Frame | undefined>} */
  async frame(n) {
    if (n < 0 || n >= this.about.count) return undefined;
    const cursor = n - (n % PAGE_FRAMES);
    return (await this.pages(cursor, () => this.fetch({ cursor, limit: PAGE_FRAMES })))[n - cursor];
  }

  /**
   * The clip's frame that holds the time, or the nearest.
   * @param {number} clip
   * @param {number} t_us
   * @returns {Promise<Frame | undefined>}
   */
  async frameAt(clip, t_us) {
    const [frame] = await this.fetch({ clip, t_us, limit: 1 }).catch((
      error,
    ) => (error.status === 404 ? [] : Promise.reject(error)));
    return frame?.clip === clip ? frame : undefined;
  }

  /**
   * A clip's first and last frames, unless it gave no grid.
   * @param {number} clip
   */
  async extent(clip) {
    const [first, last] = await Promise.all([
      this.frameAt(clip, -FAR_US),
      this.frameAt(clip, FAR_US),
    ]);
    return first && last && { first, last };
  }
}
