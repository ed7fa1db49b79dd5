// The list of datasets, and one dataset with its clips.
import { fileButtons } from "./actions.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { bytes, compact, count, duration, plural, size } from "./format.js";
import { jobsOf } from "./jobs.js";
import { BY_NAME, CREATED, nameColumn, pagedList } from "./list.js";
import { uploadButton } from "./uploads.js";
import {
  card,
  emptyState,
  errorSlot,
  facts,
  heading,
  linkButton,
  provenance,
  warnings,
} from "./widgets.js";

/** @typedef {import("./types.js").Dataset} Dataset */

/** @type {import("./list.js").Column<Dataset>[]} */
const COLUMNS = [
  nameColumn("datasets"),
  ["Splits", (item) => item.splits.join(", ") || "–", "minor"],
  ["Clips", (item) => count(item.clips), "number"],
  ["Classes", (item) => count(item.classes.length), "number"],
  ["Events", (item) => compact(item.events), "minor number"],
  ["Size", (item) => bytes(item.bytes), "minor number"],
  CREATED,
];

/** @type {import("./list.js").Column<import("./types.js").Clip>[]} */
const CLIP_COLUMNS = [
  ["Name", (clip) => clip.name],
  ["Class", (clip) => clip.class ?? "–"],
  ["Split", (clip) => clip.split ?? "–", "minor"],
  ["Events", (clip) => count(clip.events), "number"],
  ["Length", (clip) => duration(clip.t_last_us - clip.t_first_us), "minor number"],
];

/** @type {import("./types.js").View} */
export async function datasetsView(route) {
  const how =
    "Drop a zip, tar or 7z archive of recordings. Folders such as train/cars give each clip its split and class.";
  const empty = emptyState("No datasets yet", how, uploadButton("Choose an archive", "primary"));
  return [
    heading("Datasets", {
      about: "Many clips, each with a class and a split.",
      actions: uploadButton("Upload"),
    }),
    await pagedList(route, {
      path: "datasets",
      columns: COLUMNS,
      filters: [BY_NAME],
      empty,
      reloadOn: ["stored"],
    }),
  ];
}

/** @param {Dataset} dataset */
const skippedFiles = ({ skipped, skipped_count }) =>
  skipped_count > 0 &&
  h(
    "details",
    {},
    h("summary", {}, `${plural(skipped_count, "file")} skipped`),
    h(
      "ul",
      { class: "scroll" },
      skipped.map(({ name, reason }) => h("li", {}, name, h("p", { class: "hint" }, reason))),
    ),
  );

/** @type {import("./types.js").View} */
export async function datasetView(route) {
  const { id, signal } = route;
  /** @type {Dataset} */
  const dataset = await call(`datasets/${id}`, { signal });
  const slot = errorSlot();
  const filters = [
    { name: "class", label: "Any class", choices: dataset.classes },
    { name: "split", label: "Any split", choices: dataset.splits },
  ].filter(({ choices }) => choices.length > 0);
  const [clips, jobs] = await Promise.all([
    pagedList(route, {
      path: `datasets/${id}/clips`,
      columns: CLIP_COLUMNS,
      filters: [BY_NAME, ...filters],
      empty: null,
    }),
    jobsOf(route, { dataset: id }),
  ]);
  const details = facts({
    Clips: count(dataset.clips),
    Classes: count(dataset.classes.length),
    Splits: dataset.splits.join(", "),
    Events: count(dataset.events),
    "Largest sensor": size(dataset),
    Size: bytes(dataset.bytes),
    ...provenance(dataset),
  });
  const start = [
    linkButton("Encode", `#/jobs/new?dataset=${id}`, "primary"),
    linkButton("Train", `#/jobs/new?type=train&dataset=${id}`),
  ];
  return [
    heading(dataset.name, {
      back: "datasets",
      actions: [start, fileButtons("datasets", dataset, slot)],
    }),
    slot,
    warnings(dataset.warnings),
    h("div", { class: "columns" }, clips, card("Details", details, skippedFiles(dataset))),
    jobs,
  ];
}
