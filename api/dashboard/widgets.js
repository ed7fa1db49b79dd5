// The small parts that all views are made of.
import { fill, h, set, svg } from "./dom.js";
import { capital, date } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

const ICONS = {
  upload: "M8 11V2M4.5 5.5 8 2l3.5 3.5M2.5 11v3h11v-3",
  download: "M8 2v9M4.5 7.5 8 11l3.5-3.5M2.5 11v3h11v-3",
  play: "M4.5 2.5v11l9-5.5z",
  pause: "M4 3h2v10H4zM10 3h2v10h-2z",
  previous: "M3.5 3v10M12.5 3v10L6 8z",
  next: "M12.5 3v10M3.5 3v10L10 8z",
  left: "M10 3 5 8l5 5",
  right: "m6 3 5 5-5 5",
  close: "m4 4 8 8M12 4l-8 8",
};

/** @param {keyof typeof ICONS} name */
export const icon = (name) =>
  svg(
    "svg",
    { class: `icon ${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: ICONS[name] }),
  );

/** @param {keyof typeof ICONS} name @param {string} label @param {() => unknown} onclick */
export const iconButton = (name, label, onclick) =>
  h("button", {
    type: "button",
    class: "button square",
    "aria-label": label,
    title: label,
    onclick,
  }, icon(name));

/** @param {Child} label @param {() => unknown} onclick @param {string} look */
export const button = (label, onclick, look = "") =>
  h("button", { type: "button", class: `button ${look}`, onclick }, label);

/** @param {Child} label @param {string} href @param {string} look */
export const linkButton = (label, href, look = "") =>
  h("a", { class: `button ${look}`, href }, label);

export const announcer = h("div", { class: "unseen", role: "status" });

/**
 * Tells a screen reader.
 * @param {string} text
 */
export const announce = (text) => fill(announcer, text);

/** A place for an error, beside what may cause one. It takes no room while it is empty. */
export const errorSlot = () => h("p", { class: "notice bad", role: "alert" });

/** @param {HTMLElement} slot @param {any} error */
export function showError(slot, error) {
  if (error.name !== "AbortError") fill(slot, error.message);
}

/**
 * Runs `work`, and leaves its error, or none, in the slot.
 * @param {HTMLElement} slot
 * @param {() => unknown} work
 */
export async function attempt(slot, work) {
  try {
    await work();
    fill(slot);
  } catch (error) {
    showError(slot, error);
  }
}

/**
 * A button that ignores clicks while its work goes on. Disabling it would drop the focus.
 * @param {Child} label @param {HTMLElement} slot @param {() => unknown} work @param {string} look
 */
export function actionButton(label, slot, work, look = "") {
  const element = button(
    label,
    async () => {
      if (element.hasAttribute("aria-disabled")) return;
      set(element, { "aria-disabled": "true" });
      await attempt(slot, work);
      set(element, { "aria-disabled": null });
    },
    look,
  );
  return element;
}

/**
 * @param {string} title
 * @param {{back?: string, about?: Child, actions?: Child}} parts `back` names a collection.
 */
export function heading(title, { back, about, actions } = {}) {
  return h(
    "header",
    { class: "heading" },
    h(
      "div",
      {},
      back && h("a", { class: "back", href: `#/${back}` }, icon("left"), capital(back)),
      h("h1", { tabindex: -1 }, title),
      about && h("p", { class: "muted" }, about),
    ),
    actions && h("div", { class: "row" }, actions),
  );
}

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) =>
  h("section", { class: "card" }, h("h2", {}, title), ...children);

/** @param {Record<string, Child>} entries Those without a value are left out. */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    given.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value))),
  );
}

/** @param {{id: string, owner: string, created_at: string}} object */
export const provenance = (object) => ({
  Owner: object.owner,
  Created: date(object.created_at),
  Id: h("code", {}, object.id),
});

/** @param {string[]} messages */
export const warnings = (messages) =>
  messages.length > 0 &&
  h(
    "ul",
    { class: "notice warn", "aria-label": "Warnings" },
    messages.map((text) => h("li", {}, text)),
  );

/** @param {string} text @param {string} look */
export const badge = (text, look = "") => h("span", { class: `badge ${look}` }, text);

/** @param {string} title @param {string} text @param {Child[]} children */
export const emptyState = (title, text, ...children) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", { class: "muted" }, text), ...children);

/** @typedef {string | [value: string, label: string]} Choice */

/** @param {Choice[]} choices */
export const options = (choices) =>
  choices.map((
    choice,
  ) => (typeof choice === "string"
    ? new Option(choice, choice)
    : new Option(choice[1], choice[0]))
  );

/** @param {Choice[]} choices @param {string} value @param {(value: string) => unknown} onchange */
export function select(choices, value, onchange) {
  const element = h("select", {}, options(choices));
  element.value = value;
  element.addEventListener("change", () => onchange(element.value));
  return element;
}

let controls = 0;

/** @param {string} text @param {HTMLElement} control @param {Child[]} after */
export function labelled(text, control, ...after) {
  control.id = `control-${++controls}`;
  return h("div", { class: "field" }, h("label", { for: control.id }, text), control, ...after);
}

/**
 * The API's descriptions put code between backticks.
 * @param {string} text
 */
export const prose = (text) =>
  text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/**
 * Replaces what an element holds, and gives the focus to the successor of the control that had it.
 * @param {HTMLElement} element @param {Child[]} children
 */
export function refill(element, ...children) {
  const identity = (/** @type {Element} */ control) =>
    control.getAttribute("href") ?? control.textContent;
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, ...children);
  if (!focused) return;
  const candidates =
    /** @type {HTMLElement[]} */ (Array.from(element.querySelectorAll("a, button, h1")));
  const successor = candidates.find((control) => identity(control) === identity(focused));
  (successor ?? element.querySelector("h1") ?? candidates[0])?.focus({ preventScroll: true });
}
