// Shows the parts of an OpenAPI document that describe data: types, bounds, fields and examples.
import { h } from "./dom.js";

/** @typedef {Record<string, any>} Part Any object of the document. */
/** @typedef {{ name: string, schema: Part, required?: boolean, place?: string, description?: string }} Field */

/**
 * A description, with its `code`.
 * @param {string | undefined} text
 */
export function prose(text) {
  return (text ?? "").split("`").map((piece, i) => (i % 2 ? h("code", {}, piece) : piece));
}

/**
 * What a reference names, under the keywords that stand beside it.
 * @param {Part} api
 * @param {Part} part
 * @returns {Part}
 */
export function resolve(api, part) {
  const { $ref, ...own } = part;
  if (!$ref) return part;
  const [, , section, name] = $ref.split("/");
  return { ...resolve(api, api.components[section][name]), ...own };
}

/**
 * Whether a named schema has a section of its own. The others are spelled out where they are used.
 * @param {Part} schema
 */
export function hasSection(schema) {
  return Boolean(schema.properties || schema.oneOf);
}

/**
 * @param {Part} api
 * @param {Part} given
 * @returns {(Node | string)[]}
 */
export function typeOf(api, given) {
  const schema = resolve(api, given);
  if (given.$ref && hasSection(schema)) {
    const name = given.$ref.split("/").pop();
    return [h("a", { href: `#schema-${name}` }, name)];
  }
  if (schema.items) return ["list of ", ...typeOf(api, schema.items)];
  if (schema.type) return [[schema.type].flat().join(" or ")];
  /** @type {Part[]} */
  const choices = schema.oneOf ?? [{ type: typeof schema.const }];
  return choices.flatMap((each, i) => [i ? " or " : "", ...typeOf(api, each)]);
}

/** @param {number} number */
function bound(number) {
  const power = Math.log2(Math.abs(number));
  if (power > 24 && Number.isInteger(power)) return `${number < 0 ? "−" : ""}2^${power}`;
  return Number.isInteger(number) ? number.toLocaleString("en") : String(number);
}

/** @param {Part} schema */
function rules(schema) {
  /** @param {unknown} value */
  const code = (value) => h("code", {}, typeof value === "string" ? value : JSON.stringify(value));
  /** @type {unknown[] | undefined} */
  const choices = schema.enum ?? ("const" in schema ? [schema.const] : undefined);
  return [
    choices && h("span", {}, choices.map((each) => [code(each), " "])),
    "maximum" in schema && h("span", {}, `${bound(schema.minimum)} to ${bound(schema.maximum)}`),
    "maxItems" in schema && h("span", {}, `at most ${bound(schema.maxItems)} items`),
    "default" in schema && h("span", {}, "default ", code(schema.default)),
  ];
}

/**
 * An object's fields, with those of the unnamed objects in it as `outer.inner`.
 * @param {Part} schema
 * @returns {Field[]}
 */
export function fieldsOf(schema, prefix = "") {
  return Object.entries(schema.properties ?? {}).flatMap(([name, member]) => [
    { name: prefix + name, schema: member, required: schema.required?.includes(name) },
    ...fieldsOf(member.items ?? member, `${prefix}${name}${member.items ? "[]" : ""}.`),
  ]);
}

/**
 * @param {Part} api
 * @param {Field[]} fields
 */
export function fieldList(api, fields) {
  const rows = fields.map(({ name, schema, required, place, description }) => {
    const whole = resolve(api, schema);
    return h(
      "div",
      {},
      h(
        "dt",
        {},
        h("code", {}, name),
        h("small", {}, typeOf(api, schema), place && `, in the ${place}`, required && ", required"),
      ),
      h("dd", {}, prose(description ?? whole.description), h("small", {}, rules(whole))),
    );
  });
  return h("dl", {}, rows);
}

/**
 * @param {string} title
 * @param {unknown} value
 */
export function example(title, value) {
  const text = JSON.stringify(value, null, 2);
  return h("details", {}, h("summary", {}, title), h("pre", { tabindex: 0 }, text));
}
