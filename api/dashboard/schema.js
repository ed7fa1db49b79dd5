// Reads fields' defaults, choices and descriptions from the API's own description.
import { Problem, UNREACHABLE } from "./api.js";

/** @typedef {{type?: string | string[], default?: any, enum?: string[], description?: string, items?: Schema, properties?: Record<string, Schema>}} Schema */

/** @type {any} */
let description;

export async function loadSchemas() {
  if (description) return;
  const answer = await fetch("openapi.json").catch(() => null);
  if (!answer?.ok) throw new Problem(0, UNREACHABLE);
  description = await answer.json();
}

/**
 * Follows `$ref`; what stands beside it wins.
 * @param {any} node
 * @returns {any}
 */
function resolve(node) {
  if (!node?.$ref) return node;
  const { $ref, ...own } = node;
  const [, , section, name] = $ref.split("/");
  return { ...resolve(description.components[section][name]), ...own };
}

/**
 * @param {string} type train or encode
 * @param {string} path Such as window.events.
 * @returns {Schema | undefined} Nothing if that type of job has no such field.
 */
export function jobField(type, path) {
  const spec = description.components.schemas[type === "train" ? "TrainSpec" : "EncodeSpec"];
  const field = path.split(".").reduce((parent, name) => resolve(parent?.properties[name]), spec);
  return field && { ...field, items: resolve(field.items) };
}

/**
 * The options of an upload.
 * @param {string} collection
 * @returns {{name: string, description: string, schema: Schema}[]}
 */
export function uploadOptions(collection) {
  return description.paths[`/v1/${collection}`].post.parameters
    .map(resolve)
    .filter((/** @type {any} */ option) => option.in === "query" && option.name !== "upload");
}
