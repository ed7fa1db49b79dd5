// Numbers, times and specs as people read them.

const LOCALE = "en-US";

/** @param {number} value */
export const count = (value) => value.toLocaleString(LOCALE);

/** @param {number} value @param {number} digits */
export const rounded = (value, digits = 3) =>
  value.toLocaleString(LOCALE, { maximumSignificantDigits: digits });

/** @param {number} value */
export const compact = (value) =>
  value.toLocaleString(LOCALE, { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number | null | undefined} value */
export const loss = (value) => (typeof value === "number" ? value.toPrecision(3) : "–");

/** @param {{width: number, height: number}} sensor */
export const size = ({ width, height }) => `${width} × ${height}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(value, 1)) / 3));
  return `${rounded(value / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/**
 * The unit that suits times within a span.
 * @param {number} span_us
 */
export function timeUnit(span_us) {
  if (span_us < 1e3) return { name: "µs", us: 1 };
  return span_us < 1e6 ? { name: "ms", us: 1e3 } : { name: "s", us: 1e6 };
}

/** @param {number} us */
export function duration(us) {
  const seconds = Math.round(us / 1e6);
  if (seconds >= 3600) {
    return `${count(Math.floor(seconds / 3600))} h ${Math.floor((seconds % 3600) / 60)} min`;
  }
  if (seconds >= 120) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const unit = timeUnit(us);
  return `${rounded(us / unit.us)} ${unit.name}`;
}

/**
 * A time on an axis, of a steady width.
 * @param {number} us
 * @param {number} span_us
 */
export function instant(us, span_us) {
  const unit = timeUnit(span_us);
  const decimals = unit.us === 1 ? 0 : unit.us === 1e3 && span_us >= 1e5 ? 1 : 3;
  return `${(us / unit.us).toFixed(decimals)} ${unit.name}`;
}

/** @param {string} time RFC 3339 */
export const date = (time) =>
  new Date(time).toLocaleString(LOCALE, {
    year: new Date(time).getFullYear() === new Date().getFullYear() ? undefined : "numeric",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });

/** @type {Record<string, string>} */
export const REPRESENTATIONS = {
  lstm: "LSTM time surface",
  count: "Event count",
  sae: "Surface of active events",
  exp: "Exponential decay",
  voxel: "Voxel grid",
  snn: "Spiking network",
};

/** @param {import("./types.js").Spec} window */
export function windowSize(window) {
  if (window.whole) return "whole clips";
  return window.events ? plural(window.events, "event") : duration(window.duration_us);
}

/** @param {import("./types.js").Job} job */
export function jobSummary({ type, spec }) {
  const what = type === "train"
    ? "Training"
    : (REPRESENTATIONS[spec.representation] ?? spec.representation);
  const { whole, events, duration_us } = spec.window;
  if (whole) return `${what}, whole clips`;
  return `${what}, ${events ? `${count(events)}-event` : duration(duration_us)} windows`;
}

/** @param {import("./types.js").Job} job */
export const jobTitle = (job) => job.name ?? jobSummary(job);
