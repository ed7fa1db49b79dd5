// The job form's fields: what they are called, where they stand and when they apply. Their types,
// defaults and descriptions come from the API's schema.

/**
 * @typedef {object} JobField
 * @property {string} path In the spec. `window.kind` stands for the choice between three of its fields.
 * @property {string} label
 * @property {"input" | "main" | "window" | "more"} group
 * @property {(value: (path: string) => any) => unknown} [when]
 */

/** @type {(path: string, wanted: unknown) => JobField["when"]} */
const is = (path, wanted) => (value) => value(path) === wanted;
const fromScratch = is("init_model", undefined);
const denoising = is("denoise", true);

/** @type {JobField[]} A field comes after those that its default depends on. */
export const FIELDS = [
  { path: "split", label: "Split", group: "input", when: (value) => value("splits").length },
  {
    path: "validation_split",
    label: "Validation split",
    group: "input",
    when: (value) => value("splits").length,
  },
  { path: "t_start_us", label: "From (µs)", group: "input" },
  { path: "t_end_us", label: "To (µs)", group: "input" },
  { path: "representation", label: "Representation", group: "main" },
  { path: "model", label: "Model", group: "main", when: is("representation", "lstm") },
  { path: "tau_us", label: "Time constant (µs)", group: "main", when: is("representation", "exp") },
  { path: "bins", label: "Bins", group: "main", when: is("representation", "voxel") },
  { path: "init_model", label: "Start from", group: "main" },
  { path: "preset", label: "Preset", group: "main", when: fromScratch },
  { path: "epochs", label: "Epochs", group: "main" },
  { path: "window.kind", label: "Cut windows by", group: "window" },
  {
    path: "window.events",
    label: "Events in a window",
    group: "window",
    when: is("window.kind", "events"),
  },
  {
    path: "window.duration_us",
    label: "Duration (µs)",
    group: "window",
    when: is("window.kind", "duration_us"),
  },
  { path: "polarity", label: "Polarity", group: "window" },
  { path: "name", label: "Name", group: "main" },
  {
    path: "window.ends_us",
    label: "Window ends (µs)",
    group: "more",
    when: (value) => value("window.kind") !== "whole",
  },
  {
    path: "window.origin_us",
    label: "Window origin (µs)",
    group: "more",
    when: (value) => value("window.kind") === "duration_us" && !value("window.ends_us"),
  },
  {
    path: "window.tail",
    label: "Last window",
    group: "more",
    when: (value) => value("window.kind") !== "whole" && !value("window.ends_us"),
  },
  { path: "downscale", label: "Downscale", group: "more" },
  { path: "values", label: "Values", group: "more", when: is("representation", "lstm") },
  { path: "stack", label: "Stack", group: "more" },
  { path: "dtype", label: "Data type", group: "more" },
  { path: "width", label: "Padded width", group: "more" },
  { path: "height", label: "Padded height", group: "more" },
  { path: "layers", label: "Layers", group: "more", when: fromScratch },
  { path: "inputs", label: "Input features", group: "more", when: fromScratch },
  { path: "targets", label: "Target features", group: "more", when: fromScratch },
  { path: "min_steps", label: "Least steps", group: "more" },
  { path: "patience", label: "Patience", group: "more" },
  { path: "batch_size", label: "Batch size", group: "more" },
  { path: "learning_rate", label: "Learning rate", group: "more" },
  { path: "max_sequences", label: "Sample size", group: "more" },
  { path: "seed", label: "Seed", group: "more" },
  { path: "denoise", label: "Denoise", group: "window" },
  { path: "denoise.threshold", label: "Noise threshold", group: "window", when: denoising },
  { path: "denoise.tau_us", label: "Evidence decay (µs)", group: "window", when: denoising },
  { path: "denoise.radius", label: "Radius", group: "window", when: denoising },
  { path: "denoise.hot_pixel_ratio", label: "Hot pixel ratio", group: "window", when: denoising },
  {
    path: "denoise.refractory_us",
    label: "Refractory time (µs)",
    group: "window",
    when: denoising,
  },
];

/** @param {import("./types.js").Spec | undefined} spec @param {string} path @returns {any} */
export const valueAt = (spec, path) =>
  path.split(".").reduce((parent, name) => parent?.[name], spec);
