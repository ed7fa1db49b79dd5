// One result's index of frames, fetched a page at a time, so that its length does not matter.
import { call, Problem } from "./api.js";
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
   */
  async frameAt(clip, t_us) {
    return (await this.fetch({ clip, t_us, limit: 1 }))[0];
  }

  /**
   * A clip's first and last frames, unless it gave no grid.
   * @param {number} clip
   */
  async extent(clip) {
    try {
      const [first, last] = await Promise.all(
        [-FAR_US, FAR_US].map((t_us) => this.frameAt(clip, t_us)),
      );
      return { first, last };
    } catch (error) {
      if (error instanceof Problem && error.status === 422) return undefined;
      throw error;
    }
  }
}
