// The API's objects, as far as the dashboard reads them. openapi.yaml has the whole of each.

/** @typedef {"recordings" | "datasets" | "jobs" | "models"} Collection */
/** @typedef {Record<string, any>} Spec */
/** @typedef {{id: string, name: string, owner: string, shared: boolean, created_at: string, bytes: number, builtin?: boolean}} Stored */
/** @typedef {{width: number, height: number, events: number, warnings: string[]}} Events */
/** @typedef {Stored & Events & {format: string, on_events: number, t_first_us: number, t_last_us: number}} Recording */
/** @typedef {Stored & Events & {clips: number, classes: string[], splits: string[], skipped: {name: string, reason: string}[], skipped_count: number}} Dataset */
/** @typedef {{name: string, class: string?, split: string?, events: number, t_first_us: number, t_last_us: number}} Clip */
/** @typedef {Stored & {job: string?, layers: number[], inputs: string[], targets: string[], parameters: number, validation_loss: number?, spec: Spec}} Model */
/** @typedef {{fraction: number, eta_s: number?, epoch?: number}} Progress */
/** @typedef {{job_ids: number[], state: string, reason: string?, nodes: string[], parts: number, parts_done: number}} Slurm */
/** @typedef {{epoch: number, training_loss: number?, validation_loss: number?}} Loss */

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {"train" | "encode"} type
 * @property {string?} name
 * @property {"queued" | "running" | "succeeded" | "failed" | "cancelled"} status
 * @property {number?} queue_position
 * @property {Slurm?} slurm
 * @property {Spec} spec
 * @property {Progress} progress
 * @property {{code: string, detail: string}?} error
 * @property {Record<string, any>?} result
 * @property {Stored[]} artifacts
 * @property {string} owner
 * @property {boolean} shared
 * @property {string} created_at
 */

/** @typedef {{n: number, place: number, t_start_us: number, t_end_us: number, events: number, clip: number, clip_name: string, label: number?}} Frame A Track adds `place`, its number in the order of time. */
/** @typedef {{count: number, channels: number, width: number, height: number, ranges: number[][], colormap: string, class_names: string[], items: Frame[]}} Frames */

/** @typedef {{start_us: number, end_us: number}} TimeRange The end is the first time after it. */

/**
 * @typedef {object} Route
 * @property {string} id
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the user leaves the view.
 */
/** @typedef {(route: Route) => Promise<import("./dom.js").Child>} View */

export {};
