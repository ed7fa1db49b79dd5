// The API reference, made from the server's own description.
import { example, fieldList, fieldsOf, hasSection, prose, resolve, typeOf } from "./docs_schema.js";
import { fill, h } from "./dom.js";

/** @typedef {import("./docs_schema.js").Part} Part */

/** @type {Part} */
const api = await (await fetch("openapi.json")).json();

/** @type {Part[]} */
const operations = Object.entries(api.paths).flatMap(([path, { parameters = [], ...methods }]) =>
  Object.entries(methods).map(([method, operation]) => ({
    ...operation,
    method,
    path,
    parameters: [...parameters, ...(operation.parameters ?? [])],
  }))
);

/** @param {Part} operation */
function badge({ method }) {
  return h("span", { class: `method ${method}` }, method.toUpperCase());
}

/** @param {Part} content A body's media types. */
function media(content = {}) {
  return Object.entries(content).map(([type, { schema, examples = {} }]) =>
    h(
      "div",
      { class: "media" },
      h("small", {}, schema?.$ref && [...typeOf(api, schema), " as "], type),
      schema?.properties && fieldList(api, fieldsOf(schema)),
      Object.values(examples).map(({ summary, value }) => example(`Example: ${summary}`, value)),
    )
  );
}

/** @param {Part} responses */
function answers(responses) {
  const rows = Object.entries(responses).map(([status, given]) => {
    const { description, content, headers = {} } = resolve(api, given);
    const succeeds = Number(status) < 400;
    const names = Object.keys(headers).join(", ");
    return h(
      "div",
      {},
      h(
        "dt",
        {},
        h("code", { class: succeeds && "good" }, status === "default" ? "other" : status),
      ),
      h(
        "dd",
        {},
        prose(description),
        succeeds && media(content),
        succeeds && names && h("small", {}, `Headers: ${names}`),
      ),
    );
  });
  return h("dl", { class: "answers" }, rows);
}

/** @param {Part} operation */
function operationSection(operation) {
  const fields = operation.parameters.map((/** @type {Part} */ given) => {
    const parameter = resolve(api, given);
    return { ...parameter, place: parameter.in };
  });
  const body = operation.requestBody && resolve(api, operation.requestBody);
  return h(
    "details",
    { id: operation.operationId, class: "card" },
    h(
      "summary",
      {},
      badge(operation),
      h("code", {}, operation.path),
      h("span", { class: "gist" }, prose(operation.summary)),
    ),
    h(
      "p",
      {},
      prose(operation.description),
      operation.security?.length === 0 && " Needs no token.",
    ),
    fields.length > 0 && [h("h3", {}, "Parameters"), fieldList(api, fields)],
    body && [h("h3", {}, "Body"), h("p", {}, prose(body.description)), media(body.content)],
    h("h3", {}, "Answers"),
    answers(operation.responses),
  );
}

/** @param {[string, Part]} entry */
function schemaSection([name, schema]) {
  return h(
    "details",
    { id: `schema-${name}`, class: "card" },
    h("summary", {}, h("code", {}, name)),
    h("p", {}, prose(schema.description), !schema.properties && typeOf(api, schema)),
    fieldList(api, fieldsOf(schema)),
    (schema.examples ?? []).map((/** @type {unknown} */ value) => example("Example", value)),
  );
}

/** @type {Part[]} */
const chapters = [
  ...api.tags.map((/** @type {Part} */ tag) => ({
    ...tag,
    cards: operations.filter(({ tags }) => tags.includes(tag.name)).map(operationSection),
  })),
  {
    name: "objects",
    description: "What requests and answers hold. Every error is a `Problem`.",
    cards: Object.entries(api.components.schemas).filter(([, schema]) => hasSection(schema))
      .map(schemaSection),
  },
];

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
  target?.scrollIntoView();
}

fill(
  document.body,
  h(
    "nav",
    { "aria-label": "Contents" },
    h("a", { href: ".", class: "home" }, "← Dashboard"),
    chapters.map(({ name }) => h("a", { href: `#${name}` }, name)),
  ),
  h(
    "main",
    {},
    h("h1", {}, `${api.info.title} API `, h("small", {}, api.info.version)),
    h("p", {}, prose(`${api.info.summary} ${api.info.description}`)),
    h(
      "p",
      {},
      prose("Send `Authorization: Bearer TOKEN`. "),
      prose(api.components.securitySchemes.bearer.description),
      " For programs, this page is ",
      h("a", { href: "openapi.yaml" }, "openapi.yaml"),
      ".",
    ),
    chapters.map(({ name, description, cards }) =>
      h("section", { id: name }, h("h2", {}, name), h("p", {}, prose(description)), cards)
    ),
  ),
);
addEventListener("hashchange", openTarget);
openTarget();
