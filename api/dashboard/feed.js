// The page's one connection to /v1/events, and news of its own uploads.
import { ticketUrl } from "./api.js";
import { sleep } from "./pace.js";

const JOB_EVENTS = ["snapshot", "status", "progress", "loss", "deleted"];
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

const feed = new EventTarget();

/** @param {string} name @param {unknown} [detail] */
export const publish = (name, detail) => feed.dispatchEvent(new CustomEvent(name, { detail }));

/**
 * @param {string[]} names The stream's events; `stored`, for a new upload; `connected`, with a boolean.
 * @param {(data: any) => unknown} listener
 * @param {AbortSignal} signal
 */
export function subscribe(names, listener, signal) {
  for (const name of names) {
    feed.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail), {
      signal,
    });
  }
}

/**
 * @param {string} url
 * @param {AbortSignal} signal
 * @returns {Promise<boolean>} When it ends: whether it had opened.
 */
function relay(url, signal) {
  return new Promise((resolve) => {
    const source = new EventSource(url);
    let opened = false;
    const end = () => {
      source.close();
      signal.removeEventListener("abort", end);
      resolve(opened);
    };
    for (const name of JOB_EVENTS) {
      source.addEventListener(name, ({ data }) => publish(name, JSON.parse(data)));
    }
    source.onopen = () => publish("connected", opened = true);
    source.onerror = end;
    signal.addEventListener("abort", end);
  });
}

/**
 * The browser would reconnect with the old ticket, which a restart ends. So each connection is a
 * new one, and its snapshot tells the views to load again.
 * @param {AbortSignal} signal
 */
export async function followJobs(signal) {
  let retry_ms = FIRST_RETRY_MS;
  while (!signal.aborted) {
    const url = await ticketUrl("events").catch(() => null);
    const opened = url && !signal.aborted && (await relay(url, signal));
    if (!opened) publish("connected", false);
    retry_ms = opened ? FIRST_RETRY_MS : Math.min(2 * retry_ms, LONGEST_RETRY_MS);
    await sleep(retry_ms);
  }
}
