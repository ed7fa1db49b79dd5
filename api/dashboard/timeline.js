// Puts the frames of one or two results on one time axis, a clip at a time.

/** @typedef {import("./types.js").Frame} Frame */
/** @typedef {import("./track.js").Track} Track */
/** @typedef {{first: Frame, last: Frame, t_end_us: number, origin_us: number}} Lane A track's part of a clip; its clock reads `origin_us` where the axis starts. */
/** @typedef {{number: number, span_us: number, lanes: (Lane | undefined)[]}} Clip */
/** @typedef {{clip: Clip, t_us: number, frames: (Frame | undefined)[]}} Moment The time is on the axis. */

/** @param {import("./types.js").Job} job */
export const inputOf = ({ spec }) => JSON.stringify([spec.recordings, spec.dataset, spec.split]);

export class Timeline {
  /** @param {Track[]} tracks */
  constructor(tracks) {
    this.tracks = tracks;
    /** Results of one input share its clock. Others are laid side by side from their starts. */
    this.oneClock = tracks.every(({ job }) => inputOf(job) === inputOf(tracks[0].job));
  }

  /**
   * The start of a clip, unless it gave no grid.
   * @param {number} number
   * @returns {Promise<Moment | undefined>}
   */
  async openClip(number) {
    const extents = await Promise.all(
      this.tracks.map((
        track,
      ) => (number < track.job.result?.clips ? track.extent(number) : undefined)),
    );
    if (!extents.some(Boolean)) return undefined;
    const earliest_us = Math.min(...extents.map((extent) => extent?.first.t_start_us ?? Infinity));
    const lanes = extents.map((extent) =>
      extent && { ...extent, origin_us: this.oneClock ? earliest_us : extent.first.t_start_us }
    );
    const span_us = Math.max(
      1,
      ...lanes.map((lane) => (lane ? lane.t_end_us - lane.origin_us : 1)),
    );
    return { clip: { number, span_us, lanes }, t_us: 0, frames: lanes.map((lane) => lane?.first) };
  }

  /**
   * The start of the nearest clip with grids, before or after.
   * @param {Clip} clip
   * @param {number} direction 1 or -1
   */
  async nextClip({ lanes }, direction) {
    const beyond = await Promise.all(
      lanes.map((lane, i) =>
        lane && this.tracks[i].frame((direction > 0 ? lane.last : lane.first).place + direction)
      ),
    );
    const numbers = beyond.flatMap((frame) => (frame ? [direction * frame.clip] : []));
    return numbers.length > 0 ? this.openClip(direction * Math.min(...numbers)) : undefined;
  }

  start() {
    return /** @type {Promise<Moment>} */ (this.openClip(
      Math.min(...this.tracks.map(({ about }) => about.items[0].clip)),
    ));
  }

  /** @param {Clip} clip @param {number} t_us @returns {Promise<Moment>} */
  async seek(clip, t_us) {
    const frames = await Promise.all(
      clip.lanes.map((lane, i) =>
        lane && this.tracks[i].frameAt(clip.number, lane.origin_us + t_us)
      ),
    );
    return { clip, t_us, frames };
  }

  /**
   * The next change of any track's frame within the clip. It goes by the frames' places, so it
   * also visits windows that start at the same time.
   * @param {Moment} moment @param {number} direction 1 or -1
   * @returns {Promise<Moment | undefined>}
   */
  async step({ clip, frames }, direction) {
    const startOf = (/** @type {Frame | undefined} */ frame, /** @type {number} */ i) =>
      frame ? frame.t_start_us - (clip.lanes[i]?.origin_us ?? 0) : NaN;
    const beside = await Promise.all(
      frames.map((frame, i) => frame && this.tracks[i].frame(frame.place + direction)),
    );
    const movable = beside.flatMap((frame, i) => (frame?.clip === clip.number ? [i] : []));
    if (movable.length === 0) return undefined;
    // Forwards, the soonest start comes first; backwards, the latest is undone first.
    const order = (
      /** @type {number} */ i,
    ) => (direction > 0 ? startOf(beside[i], i) : -startOf(frames[i], i));
    const soonest = Math.min(...movable.map(order));
    const moved = frames.map((
      frame,
      i,
    ) => (movable.includes(i) && order(i) === soonest ? beside[i] : frame));
    if (direction > 0) return { clip, t_us: soonest, frames: moved };
    const begun = moved.map(startOf).filter((start_us, i) =>
      moved[i] !== frames[i] || start_us < -soonest
    );
    return { clip, t_us: Math.max(...begun), frames: moved };
  }

  /**
   * What playing shows next: at least `least_us` later, and from the start after the end.
   * @param {Moment} moment
   * @param {number} least_us
   */
  async advance(moment, least_us) {
    const next = await this.step(moment, 1);
    if (!next) return (await this.nextClip(moment.clip, 1)) ?? this.start();
    const t_us = Math.min(moment.t_us + Math.floor(least_us), moment.clip.span_us - 1);
    return next.t_us < moment.t_us || next.t_us >= t_us ? next : this.seek(moment.clip, t_us);
  }
}
