// A job's spec in words, with links to the objects that it names.
import { call, session } from "./api.js";
import { fill, h } from "./dom.js";
import { count, plural, REPRESENTATIONS, windowSize } from "./format.js";
import { FIELDS, valueAt } from "./job_fields.js";
import { recentCache } from "./pace.js";
import { facts } from "./widgets.js";

const MOST_LISTED = 12;

/** @type {ReturnType<typeof recentCache<string?>>} Null for what is deleted, or not shared. */
const names = recentCache(1000);

/** @param {string} collection @param {string} id */
function nameOf(collection, id) {
  const lookUp = () =>
    call(`${collection}/${id}`).then(
      ({ name }) => name,
      (error) => (error.status === 404 ? null : Promise.reject(error)),
    );
  return names(`${session.user} ${id}`, lookUp).catch(() => id);
}

/** @param {string} collection @param {string} id */
export function objectLink(collection, id) {
  const place = h("span", {}, "…");
  nameOf(collection, id).then((name) =>
    fill(
      place,
      name
        ? h("a", { href: `#/${collection}/${id}` }, name)
        : h("span", { class: "muted" }, "No longer available"),
    )
  );
  return place;
}

/** @param {import("./types.js").Spec} spec */
export function inputLink({ dataset, recordings }) {
  if (dataset) return objectLink("datasets", dataset);
  return recordings.length === 1
    ? objectLink("recordings", recordings[0])
    : plural(recordings.length, "recording");
}

/** @param {string} path @param {any} value */
function inWords(path, value) {
  if (path === "model" || path === "init_model") return objectLink("models", value);
  if (path === "representation") return REPRESENTATIONS[value] ?? value;
  if (Array.isArray(value)) {
    if (value.length > MOST_LISTED) return plural(value.length, "value");
    return h("span", { class: value.length > 4 && "long" }, value.join(", "));
  }
  if (path === "denoise") return value ? "on" : "off";
  return Number.isInteger(value) ? count(value) : String(value);
}

/** @param {import("./types.js").Spec} spec */
export function specFacts(spec) {
  const saidElsewhere = ["name", "window.kind", "window.events", "window.duration_us"];
  const shown = FIELDS.filter(({ path }) =>
    !saidElsewhere.includes(path) && valueAt(spec, path) !== undefined
  );
  const entries = shown.map(({ path, label }) => [label, inWords(path, valueAt(spec, path))]);
  const list = facts({
    Window: spec.window && windowSize(spec.window),
    ...Object.fromEntries(entries),
  });
  list.classList.add("tiles");
  return list;
}
