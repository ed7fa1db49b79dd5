// The form that starts a job. Its URL may give the input and settings, or a job to start `from`.
import { call } from "./api.js";
import { curlCard } from "./curl.js";
import { fill, h, set } from "./dom.js";
import { jobControl } from "./job_control.js";
import { JobDraft } from "./job_draft.js";
import { FIELDS } from "./job_fields.js";
import { inputControl } from "./job_input.js";
import { loadSchemas } from "./schema.js";
import {
  actionButton,
  button,
  card,
  emptyState,
  errorSlot,
  heading,
  linkButton,
} from "./widgets.js";

/** @typedef {import("./types.js").Spec} Spec */

const MOST_CHOICES = 1000;
/** @type {Record<string, string>} The controls of names that have none of their own. */
const CONTROL_OF = {
  recordings: "input",
  dataset: "input",
  window: "window.kind",
  "window.whole": "window.kind",
};

/** @param {URLSearchParams} query @param {AbortSignal} signal @returns {Promise<Spec>} */
async function startingSpec(query, signal) {
  const from = query.get("from");
  if (from) return (await call(`jobs/${encodeURIComponent(from)}`, { signal })).spec;
  const { recording, t_start_us, t_end_us, ...rest } = Object.fromEntries(query);
  const time = (/** @type {string | undefined} */ text) => (text ? Number(text) : undefined);
  return {
    ...rest,
    recordings: recording && [recording],
    t_start_us: time(t_start_us),
    t_end_us: time(t_end_us),
  };
}

/**
 * The newest objects, and those that are wanted, however old. One that is gone keeps its place, so
 * that the server can say so.
 * @param {string} collection @param {(string | undefined)[]} wanted @param {AbortSignal} signal
 * @returns {Promise<any[]>}
 */
async function choices(collection, wanted, signal) {
  /** @type {{items: {id: string}[]}} */
  const { items } = await call(collection, { query: { limit: MOST_CHOICES }, signal });
  const missing = [...new Set(wanted)].filter((id) => id && !items.some((item) => item.id === id));
  const fetchOne = (id = "") =>
    call(`${collection}/${encodeURIComponent(id)}`, { signal }).catch(() => ({
      id,
      name: `${id} (not available)`,
    }));
  return [...items, ...(await Promise.all(missing.map(fetchOne)))];
}

/** @param {JobDraft} draft @param {() => void} onchange */
function typeSwitch(draft, onchange) {
  const types = [["encode", "Encode", "Turn events into grids"], [
    "train",
    "Train",
    "Learn a new encoder",
  ]];
  const radios = types.map(([type, name, about]) => {
    const choose = () => Object.assign(draft, { type }) && onchange();
    const radio = h("input", {
      type: "radio",
      name: "type",
      checked: type === draft.type,
      onchange: choose,
    });
    return h(
      "label",
      {},
      radio,
      h("span", {}, h("strong", {}, name), h("span", { class: "hint" }, about)),
    );
  });
  return h("div", { class: "switch", role: "radiogroup", "aria-label": "Type of job" }, radios);
}

/**
 * Shows the error at the first field that it names.
 * @param {ReturnType<typeof jobControl>[]} fields
 * @param {Error} error
 */
function blame(fields, error) {
  const named = Array.from(
    error.message.matchAll(/"([a-z_.]+)(?:\[\d+\])?"/g),
    ([, name]) => CONTROL_OF[name] ?? name,
  );
  const field = named.map((name) =>
    fields.find(({ path, element }) => path === name && !element.hidden)
  ).find(Boolean);
  if (!field) throw error;
  fill(field.slot, error.message);
  field.element.closest("details")?.setAttribute("open", "");
  set(field.control, { "aria-invalid": "true" }).focus();
}

/**
 * @param {JobDraft} draft
 * @param {import("./types.js").Recording[]} recordings
 * @param {import("./types.js").Dataset[]} datasets
 */
function jobForm(draft, recordings, datasets) {
  const curl = curlCard();
  const slot = errorSlot();
  const grid = () => h("div", { class: "fields" });
  const groups = { input: grid(), main: grid(), window: grid(), more: grid() };
  const input = inputControl(draft, recordings, datasets, build);
  /** @type {ReturnType<typeof jobControl>[]} */
  let fields = [];

  function update() {
    for (const field of fields) {
      field.update();
      fill(field.slot);
      set(field.control, { "aria-invalid": null });
    }
    curl.show(draft.request());
  }

  // The type and the input settle which fields there are, and their choices.
  function build() {
    fields.filter((field) => field !== input).forEach((field) => field.element.remove());
    fields = [input];
    for (const field of FIELDS.filter(({ path }) => draft.schema(path))) {
      const control = jobControl(draft, field, update);
      groups[field.group].append(control.element);
      fields.push(control);
    }
    update();
  }

  function reset() {
    draft.edits.clear();
    update();
  }

  function submit() {
    update();
    return call("jobs", { json: draft.request() }).then(
      (job) => (location.hash = `#/jobs/${job.id}`),
      (error) => blame(fields, error),
    );
  }

  groups.input.append(input.element);
  build();
  const start = set(actionButton("Start job", slot, submit, "primary"), { type: "submit" });
  const more = h("details", { class: "card" }, h("summary", {}, "More settings"), groups.more);
  more.open = FIELDS.some(({ path, group }) => group === "more" && draft.edits.has(path));
  return h(
    "form",
    { class: "columns even", onsubmit: (/** @type {Event} */ event) => event.preventDefault() },
    h(
      "div",
      { class: "stack" },
      typeSwitch(draft, build),
      card("Input", groups.input),
      card("Method", groups.main),
      card("Windows", groups.window),
      more,
    ),
    h(
      "div",
      { class: "stack sticky" },
      h("div", { class: "row fill" }, start, button("Reset to defaults", reset)),
      slot,
      curl.element,
    ),
  );
}

/** @type {import("./types.js").View} */
export async function jobFormView({ query, signal }) {
  const spec = await startingSpec(query, signal);
  const [recordings, datasets, models] = await Promise.all([
    choices("recordings", [spec.recordings?.[0]], signal),
    choices("datasets", [spec.dataset], signal),
    choices("models", [spec.model, spec.init_model, "paper-v1", "rich-v1"], signal),
    loadSchemas(),
  ]);
  const title = heading("New job", { back: "jobs" });
  if (recordings.length + datasets.length === 0) {
    const nothing = emptyState(
      "Nothing to work on yet",
      "A job needs a recording or a dataset.",
      linkButton("Add a recording", "#/recordings", "primary"),
    );
    return [title, h("div", { class: "sheet" }, nothing)];
  }
  const draft = new JobDraft(spec.type === "train" ? "train" : "encode", models);
  const dataset = recordings.length > 0 || spec.dataset
    ? datasets.find(({ id }) => id === spec.dataset)
    : datasets[0];
  draft.input = dataset
    ? { dataset: dataset.id }
    : { recordings: spec.recordings || [recordings[0].id] };
  draft.source = dataset ?? recordings.find(({ id }) => id === draft.input.recordings?.[0]);
  draft.adopt(spec);
  return [title, jobForm(draft, recordings, datasets)];
}
