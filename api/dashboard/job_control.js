// One field of the job form: its control, its description, and room for the server's objection.
import { fill, h, set } from "./dom.js";
import { duration, REPRESENTATIONS } from "./format.js";
import { errorSlot, labelled, options, prose } from "./widgets.js";

/** @typedef {import("./job_draft.js").JobDraft} JobDraft */
/** @typedef {import("./widgets.js").Choice} Choice */

/** @type {Record<string, string>} */
const WINDOW_LABELS = { events: "Number of events", duration_us: "Time", whole: "Whole clip" };
/** @type {Record<string, string>} In place of descriptions that speak of JSON. */
const HINTS = {
  name: "Optional.",
  t_start_us: "On the recording's own clock.",
  t_end_us: "Empty for the end.",
  polarity: "`split` gives OFF channels, then ON.",
  model: "It brings its own window and polarity.",
  init_model: "A model to fine-tune brings its own settings.",
  preset: "The built-in model whose design to follow.",
  epochs: "Left alone, it adapts to the input. Once changed, it is exact.",
  split: "Which of the dataset's clips to read.",
  denoise: "Removes background noise and hot pixels.",
  "window.ends_us": "A list of times. Each ends one window.",
  "window.tail": "It may be shorter than the others.",
  validation_split: "The clips to validate on.",
  "window.kind": "Each window gives one grid.",
};

/** @param {JobDraft} draft @param {string} path @returns {Choice[] | undefined} */
function choicesOf(draft, path) {
  const models = draft.models.map(({ id, name }) => /** @type {Choice} */ ([id, name]));
  if (path === "model") return models;
  if (path === "init_model") return [["", "New weights"], ...models];
  if (path === "split") return ["all", ...draft.splits];
  if (path === "validation_split") return [["", "A tenth of the sample"], ...draft.splits];
  if (path === "denoise") return [["false", "off"], ["true", "on"]];
  return draft.schema(path)?.enum?.map((
    value,
  ) => [value, WINDOW_LABELS[value] ?? REPRESENTATIONS[value] ?? value]);
}

/**
 * What is not plainly a number stays text, for the server to judge.
 * @param {string} text @param {import("./schema.js").Schema} [schema]
 * @returns {unknown}
 */
function parse(text, schema) {
  if (schema?.items) {
    return text.split(/[\s,]+/).filter(Boolean).map((item) => parse(item, schema.items));
  }
  if (schema?.type?.includes("boolean")) return text === "true";
  const numeric = schema?.type === "integer" || schema?.type === "number";
  return numeric && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? Number(text) : text;
}

/**
 * A time in plainer units, or else what the field is for.
 * @param {JobDraft} draft
 * @param {string} path
 */
function hintOf(draft, path) {
  const value = draft.value(path);
  const since_us = value - (draft.source.t_first_us ?? NaN);
  if (/(duration|tau)_us$/.test(path) && value > 0) return duration(value);
  if (/(start|end|origin)_us$/.test(path) && since_us >= 0) {
    return `${duration(since_us)} after the first event.`;
  }
  return prose(HINTS[path] ?? draft.schema(path)?.description ?? "");
}

/** @param {unknown} value */
const asText = (value) => (Array.isArray(value) ? value.join(", ") : String(value ?? ""));

/** @param {string} label @param {HTMLInputElement | HTMLSelectElement} control */
export function formField(label, control) {
  const [slot, hint] = [errorSlot(), h("p", { class: "hint" })];
  const element = labelled(label, control, slot, hint);
  slot.id = `${control.id}-error`;
  hint.id = `${control.id}-hint`;
  set(control, { "aria-describedby": `${slot.id} ${hint.id}` });
  return { element, control, slot, hint };
}

/**
 * @param {JobDraft} draft
 * @param {import("./job_fields.js").JobField} field
 * @param {() => void} onchange
 */
export function jobControl(draft, { path, label }, onchange) {
  const choices = choicesOf(draft, path);
  const control = choices
    ? h("select", {}, options(choices))
    : h("input", { autocomplete: "off", spellcheck: "false", autocapitalize: "off" });
  const field = formField(label, control);
  field.element.classList.toggle("whole", draft.schema(path)?.items?.type === "string");
  control.addEventListener("input", () => {
    const text = control.value.trim();
    if (text) draft.edits.set(path, parse(text, draft.schema(path)));
    else draft.edits.delete(path);
    onchange();
  });

  function update() {
    field.element.hidden = !draft.applies(path);
    if (field.element.hidden) return;
    const value = draft.value(path);
    if (control !== document.activeElement) control.value = asText(value);
    if (!choices) set(control, { placeholder: asText(draft.fallback(path)) });
    fill(field.hint, hintOf(draft, path));
  }
  return { ...field, path, update };
}
