// Keeps bursts of events and input from turning into bursts of work.

/** @param {number} ms @returns {Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * One run at a time. All calls that come during a run, or the rest after it, make one more run.
 * @param {() => unknown} work Handles its own errors.
 * @param {number} rest_ms
 */
export function coalesced(work, rest_ms = 0) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
        await sleep(rest_ms);
      }
    } finally {
      running = false;
    }
  };
}

/**
 * Keeps the most recently used results, but no failure.
 * @template T
 * @param {number} capacity
 * @returns {(key: string | number, load: () => Promise<T>) => Promise<T>}
 */
export function recentCache(capacity) {
  /** @type {Map<string | number, Promise<T>>} */
  const kept = new Map();
  return (key, load) => {
    const result = kept.get(key) ??
      load().catch((error) => {
        kept.delete(key);
        throw error;
      });
    kept.delete(key);
    kept.set(key, result);
    if (kept.size > capacity) kept.delete(kept.keys().next().value);
    return result;
  };
}
