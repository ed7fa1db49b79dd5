// Moves through a timeline. A moment is shown only once all its pictures are there, so the panes
// change together and never go blank.
import { coalesced, sleep } from "./pace.js";

/** @typedef {import("./timeline.js").Moment} Moment */
/** @typedef {(from: Moment) => Promise<Moment | undefined> | Moment} Move */

const SHORTEST_SHOWING_MS = 1000 / 30;
const LONGEST_SHOWING_MS = 2000;
const PREFETCHED = 3;

export class Playback {
  /**
   * @param {import("./timeline.js").Timeline} timeline
   * @param {Moment} moment
   * @param {object} screen
   * @param {(moment: Moment) => Promise<() => void>} screen.prepare Loads the pictures; its result shows them.
   * @param {(playing: boolean) => void} screen.onplay
   * @param {(error: unknown) => void} screen.onerror
   */
  constructor(timeline, moment, screen) {
    this.timeline = timeline;
    this.moment = moment;
    this.screen = screen;
    /** Recorded time for each unit of real time. */
    this.speed = 1;
    this.playing = false;
    /** Grows with each command, which makes the work of earlier ones stale. */
    this.turn = 0;
    /** @type {Move[]} */
    this.moves = [];
    this.work = coalesced(() => this.makeMoves().catch((error) => this.fail(error)));
  }

  /**
   * Goes on from where earlier moves lead.
   * @param {Move} move
   */
  move(move) {
    this.turn++;
    this.moves.push(move);
    this.work();
  }

  /**
   * Drops the moves that have not begun.
   * @param {Move} move
   */
  jump(move) {
    this.moves = [];
    this.move(move);
  }

  refresh() {
    this.move((moment) => moment);
  }

  /** @param {boolean} playing */
  setPlaying(playing) {
    this.playing = playing;
    this.screen.onplay(playing);
    if (playing) this.refresh();
    else this.turn++;
  }

  /** @param {unknown} error */
  fail(error) {
    this.setPlaying(false);
    this.screen.onerror(error);
  }

  async makeMoves() {
    let moment = this.moment;
    for (const move of this.moves.splice(0)) moment = (await move(moment)) ?? moment;
    (await this.screen.prepare(moment))();
    this.moment = moment;
    if (this.playing && this.moves.length === 0) {
      this.play(++this.turn).catch((error) => this.fail(error));
    }
  }

  /** @param {number} turn */
  async play(turn) {
    let planned = Promise.resolve(this.moment);
    const plan = () => {
      planned = planned.then((from) =>
        this.timeline.advance(from, 1000 * SHORTEST_SHOWING_MS * this.speed)
      );
      const ready = planned.then(async (moment) => ({
        moment,
        show: await this.screen.prepare(moment),
      }));
      ready.catch(() => null); // it is reported when its turn comes, if ever
      return ready;
    };
    const ahead = Array.from({ length: PREFETCHED }, plan);
    for (let shown_ms = performance.now();; ahead.push(plan())) {
      const { moment, show } = await ahead.splice(0, 1)[0];
      const { clip, t_us } = this.moment;
      const lasts_us = (moment.clip === clip ? moment.t_us : clip.span_us) - t_us;
      const due_ms = shown_ms +
        Math.min(Math.max(lasts_us / 1000 / this.speed, 1), LONGEST_SHOWING_MS);
      await sleep(due_ms - performance.now());
      await new Promise(requestAnimationFrame); // which also halts a hidden tab
      if (turn !== this.turn) return;
      show();
      this.moment = moment;
      shown_ms = Math.max(due_ms, performance.now() - SHORTEST_SHOWING_MS);
    }
  }
}
