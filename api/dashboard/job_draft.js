// A job as it is being filled in. It knows the defaults that the server would apply, and its
// request holds only what differs from them.
import { FIELDS, valueAt } from "./job_fields.js";
import { jobField } from "./schema.js";

/** @typedef {import("./types.js").Spec} Spec */

const WINDOW_KINDS = ["events", "duration_us", "whole"];
/** @type {Spec} Sizes to start from, where the user picks another kind of window than the default. */
const SUGGESTED = { "window.events": 10000, "window.duration_us": 50000 };
const FROM_MODEL = /^(window|denoise|polarity|downscale)\b/;
const FROM_PRESET = ["layers", "inputs", "targets"];

/**
 * A spec's value as the form holds it.
 * @param {Spec} spec
 * @param {string} path
 */
function formValue(spec, path) {
  if (path === "window.kind") return WINDOW_KINDS.find((kind) => spec.window?.[kind]);
  if (path === "window.tail") return spec.window && (spec.window.tail ?? "keep");
  const value = valueAt(spec, path);
  return path === "denoise" && value ? true : value;
}

export class JobDraft {
  /** @param {string} type @param {import("./types.js").Model[]} models */
  constructor(type, models) {
    this.type = type;
    this.models = models;
    /** @type {{recordings?: string[], dataset?: string}} */
    this.input = {};
    /** @type {{splits?: string[], t_first_us?: number}} The dataset, or the first recording. */
    this.source = {};
    /** @type {Map<string, any>} */
    this.edits = new Map();
  }

  get splits() {
    return this.source.splits ?? [];
  }

  /**
   * Takes over the settings of a spec, as far as they are not defaults.
   * @param {Spec} spec
   */
  adopt(spec) {
    for (const { path } of FIELDS) {
      const value = formValue(spec, path);
      if (value !== undefined && this.applies(path) && !this.isDefault(path, value)) {
        this.edits.set(path, value);
      }
    }
  }

  /** @param {string} path @returns {import("./schema.js").Schema | undefined} */
  schema(path) {
    return path === "window.kind" ? { enum: WINDOW_KINDS } : jobField(this.type, path);
  }

  /** @param {string} path @returns {boolean} */
  applies(path) {
    const when = FIELDS.find((field) => field.path === path)?.when;
    return Boolean(
      this.schema(path) &&
        (!when || when((other) => (other === "splits" ? this.splits : this.value(other)))),
    );
  }

  /** @param {string} path @returns {any} */
  value(path) {
    return this.edits.get(path) ?? this.fallback(path);
  }

  /**
   * What the server takes for a field that is left out.
   * @param {string} path
   * @returns {any}
   */
  fallback(path) {
    const model = (/** @type {string} */ id) =>
      this.models.find((candidate) => candidate.id === id);
    if (FROM_MODEL.test(path) && path !== "window.origin_us" && path !== "window.ends_us") {
      const source = this.type === "train" ? "init_model" : "model";
      const plain = {
        window: jobField("train", "window")?.default,
        polarity: jobField("train", "polarity")?.default,
      };
      const inherited = {
        ...plain,
        ...(this.applies(source) ? model(this.value(source))?.spec : {}),
      };
      return formValue(inherited, path) ?? SUGGESTED[path] ?? this.schema(path)?.default;
    }
    if (FROM_PRESET.includes(path)) return valueAt(model(`${this.value("preset")}-v1`), path);
    if ((path === "min_steps" || path === "patience") && this.edits.has("epochs")) return 0;
    if (path === "split") {
      return this.type === "train"
        ? (this.splits.find((split) => split === "train") ?? this.splits[0])
        : "all";
    }
    return this.schema(path)?.default;
  }

  /** @param {string} path @param {unknown} value */
  isDefault(path, value) {
    return JSON.stringify(value) === JSON.stringify(this.fallback(path));
  }

  /** @param {string} path */
  mustSend(path) {
    if (!this.applies(path)) return false;
    // A given number of epochs is exact, and training must name its split.
    if (path === "epochs") return this.edits.has(path);
    return (path === "split" && this.type === "train") || !this.isDefault(path, this.value(path));
  }

  /** @returns {Spec} */
  request() {
    /** @type {Spec} */
    const spec = { type: this.type, ...this.input };
    for (const { path } of FIELDS.filter((field) => this.mustSend(field.path))) {
      const [head, member] = path.split(".");
      spec[head] = member ? { ...spec[head], [member]: this.value(path) } : this.value(path);
    }
    // A window that names its kind inherits nothing, so it is given whole.
    const kind = this.value("window.kind");
    if (["kind", "tail", kind].some((name) => name in (spec.window ?? {}))) {
      delete spec.window.kind;
      delete spec.window.tail;
      spec.window[kind] = kind === "whole" || this.value(`window.${kind}`);
      if (this.applies("window.tail") && this.value("window.tail") === "drop") {
        spec.window.tail = "drop";
      }
    }
    return spec;
  }
}
