// The list of models, and one model.
import { fileButtons } from "./actions.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, loss } from "./format.js";
import { jobsOf } from "./jobs.js";
import { BY_NAME, CREATED, nameColumn, pagedList } from "./list.js";
import { specFacts } from "./spec_facts.js";
import { uploadButton } from "./uploads.js";
import { card, errorSlot, facts, heading, linkButton, provenance } from "./widgets.js";

/** @type {import("./list.js").Column<import("./types.js").Model>[]} */
const COLUMNS = [
  nameColumn("models"),
  ["Layers", (item) => item.layers.join(", "), "number"],
  ["Parameters", (item) => count(item.parameters), "minor number"],
  ["Validation loss", (item) => loss(item.validation_loss), "minor number"],
  CREATED,
];

/** @type {import("./types.js").View} */
export const modelsView = async (route) => [
  heading("Models", {
    about: "Encoders that turn a pixel's events into its value in a grid.",
    actions: [
      linkButton("Train a model", "#/jobs/new?type=train", "primary"),
      uploadButton("Upload"),
    ],
  }),
  await pagedList(route, {
    path: "models",
    columns: COLUMNS,
    filters: [BY_NAME],
    empty: null,
    reloadOn: ["stored", "status"],
  }),
];

/** @type {import("./types.js").View} */
export async function modelView(route) {
  const { id, signal } = route;
  /** @type {import("./types.js").Model} */
  const model = await call(`models/${id}`, { signal });
  const slot = errorSlot();
  const details = facts({
    Parameters: count(model.parameters),
    "Validation loss": loss(model.validation_loss),
    "Trained by": model.job && h("a", { href: `#/jobs/${model.job}` }, "This job"),
    Size: bytes(model.bytes),
    ...provenance(model),
  });
  const { layers, inputs, targets } = model;
  const start = [
    linkButton("Encode with it", `#/jobs/new?model=${id}`, "primary"),
    linkButton("Fine-tune", `#/jobs/new?type=train&init_model=${id}`),
  ];
  return [
    heading(model.name, { back: "models", actions: [start, fileButtons("models", model, slot)] }),
    slot,
    h(
      "div",
      { class: "columns" },
      card("Settings", specFacts({ ...model.spec, layers, inputs, targets })),
      card("Details", details),
    ),
    await jobsOf(route, { model: id }),
  ];
}
