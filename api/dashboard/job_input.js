// The job form's choice of input: one dataset, or one or more recordings.
import { fill, h } from "./dom.js";
import { formField } from "./job_control.js";
import { options } from "./widgets.js";

/**
 * @param {import("./job_draft.js").JobDraft} draft
 * @param {import("./types.js").Recording[]} recordings
 * @param {import("./types.js").Dataset[]} datasets
 * @param {() => void} onchange
 */
export function inputControl(draft, recordings, datasets, onchange) {
  const group = (/** @type {string} */ label, /** @type {import("./types.js").Stored[]} */ items) =>
    items.length > 0 && h("optgroup", { label }, options(items.map(({ id, name }) => [id, name])));
  const control = h("select", {}, group("Recordings", recordings), group("Datasets", datasets));
  const field = formField("Recording or dataset", control);
  const summary = h("summary");
  const boxes = h("div", { class: "scroll" });
  const more = h("details", {}, summary, boxes);

  /** @param {import("./types.js").Recording} recording */
  function checkbox({ id, name }) {
    const box = h("input", { type: "checkbox", checked: draft.input.recordings?.includes(id) });
    box.addEventListener("change", () => {
      const others = draft.input.recordings?.filter((other) => other !== id) ?? [];
      draft.input = { recordings: box.checked ? [...others, id] : others };
      showCount();
      onchange();
    });
    return h("label", { class: "check" }, box, name);
  }

  function showCount() {
    const added = (draft.input.recordings?.length ?? 1) - 1;
    fill(summary, added > 0 ? `And ${added} more` : "Add more recordings");
  }

  function show() {
    more.hidden = !draft.input.recordings || recordings.length < 2;
    fill(boxes, more.open && recordings.filter(({ id }) => id !== control.value).map(checkbox));
    showCount();
  }

  control.value = draft.input.dataset ?? draft.input.recordings?.[0] ?? "";
  control.addEventListener("change", () => {
    const dataset = datasets.find(({ id }) => id === control.value);
    draft.input = dataset ? { dataset: dataset.id } : { recordings: [control.value] };
    // These belong to the input that was chosen before.
    for (
      const path of [
        "split",
        "validation_split",
        "t_start_us",
        "t_end_us",
        "window.origin_us",
        "window.ends_us",
      ]
    ) draft.edits.delete(path);
    draft.source = dataset ?? recordings.find(({ id }) => id === control.value) ?? {};
    show();
    onchange();
  });
  more.addEventListener("toggle", show);
  field.element.classList.add("whole");
  field.element.append(more);
  show();
  return { ...field, path: "input", update: () => {} };
}
