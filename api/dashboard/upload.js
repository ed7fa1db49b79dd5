// One file's row among the uploads: its progress, then a link to it, or the server's objection.
import { fill, h } from "./dom.js";
import { publish } from "./feed.js";
import { bytes, capital } from "./format.js";
import { loadSchemas, uploadOptions } from "./schema.js";
import { Transfer } from "./transfer.js";
import {
  announce,
  button,
  errorSlot,
  iconButton,
  labelled,
  linkButton,
  options,
  refill,
  showError,
} from "./widgets.js";

/** The server tells what a file is, and names the route for one that is not a recording. */
const OTHER_ROUTE = /(?:send it to|import it with POST) \/v1\/(datasets|models)\b/;

/**
 * Whether it speaks of the option, since most of their names are plain words too.
 * @param {string} message @param {string} name
 */
const namesOption = (message, name) =>
  new RegExp(name.includes("_") ? `\\b${name}\\b` : `"${name}"|\\b${name}(=| option\\b)`)
    .test(message);

/**
 * The options that the message names, and those given so far, come first; the rest are folded away.
 * @param {string} collection @param {string} message @param {Record<string, string>} given
 */
function optionFields(collection, message, given) {
  const fields = uploadOptions(collection).map(({ name, description, schema }) => {
    const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
    const control = choices
      ? h("select", {}, options([["", "Default"], ...choices]))
      : h("input", { autocapitalize: "off" });
    Object.assign(control, { name, title: description, value: given[name] ?? "" });
    const named = Boolean(given[name]) || namesOption(message, name);
    return { named, element: labelled(capital(name.replace(/_/g, " ")), control) };
  });
  const group = (/** @type {boolean} */ named) =>
    h(
      "div",
      { class: "fields narrow" },
      fields.filter((field) => field.named === named).map((field) => field.element),
    );
  return [group(true), h("details", {}, h("summary", {}, "Other options"), group(false))];
}

export class Upload {
  /**
   * @param {File} file
   * @param {(upload: Upload) => void} enqueue Calls `run` when it is this one's turn.
   */
  constructor(file, enqueue) {
    this.transfer = new Transfer(file);
    this.enqueue = enqueue;
    this.cancelling = new AbortController();
    this.collection = "recordings";
    /** @type {Record<string, string>} */
    this.options = {};
    this.busy = false;
    this.stored = false;
    this.element = h("li");
    this.wait();
  }

  /** @param {import("./dom.js").Child} state @param {import("./dom.js").Child} [below] */
  show(state, below) {
    const close = () => this.remove();
    const leave = this.busy
      ? button("Cancel", close, "small")
      : iconButton("close", "Dismiss", close);
    refill(
      this.element,
      h("div", { class: "row" }, h("strong", {}, this.transfer.file.name), state, leave),
      below,
    );
  }

  wait() {
    this.busy = true;
    this.show(h("span", { class: "muted" }, "Waiting"));
    this.enqueue(this);
  }

  async run() {
    const { signal } = this.cancelling;
    if (signal.aborted) return;
    const { name, size } = this.transfer.file;
    const state = h("span", { class: "muted" }, "Uploading");
    const bar = h("progress", { max: size, value: 0, "aria-label": `Upload of ${name}` });
    this.show(state, bar);
    try {
      await this.transfer.send((sent) => {
        bar.value = sent;
        fill(state, `${bytes(sent)} of ${bytes(size)}`);
      }, signal);
      bar.removeAttribute("value");
      fill(state, "Reading…");
      this.succeed(await this.store());
    } catch (error) {
      if (signal.aborted) this.transfer.discard();
      else await this.fail(error);
    }
  }

  /** @returns {Promise<import("./types.js").Stored>} */
  store() {
    return this.transfer.store(this.collection, this.options, this.cancelling.signal).catch(
      (error) => {
        const other = this.collection === "recordings" && OTHER_ROUTE.exec(error.message);
        if (!other) throw error;
        this.collection = other[1];
        return this.store();
      },
    );
  }

  /** @param {import("./types.js").Stored} stored */
  succeed(stored) {
    const noun = this.collection.slice(0, -1);
    const open = linkButton(`Open ${noun}`, `#/${this.collection}/${stored.id}`, "small");
    this.busy = false;
    this.stored = true;
    this.show([h("span", { class: "good" }, "Uploaded"), open]);
    announce(`${stored.name} is stored as a ${noun}.`);
    publish("stored");
  }

  /** @param {any} error */
  async fail(error) {
    const slot = errorSlot();
    const described = error.status === 422 && (await loadSchemas().then(() => true, () => false));
    const fields = described && optionFields(this.collection, error.message, this.options);
    const form = h(
      "form",
      { class: "stack" },
      slot,
      fields,
      h("div", {}, h("button", { class: "button primary" }, "Try again")),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      new FormData(form).forEach((value, name) => (this.options[name] = String(value).trim()));
      this.wait();
    });
    this.busy = false;
    this.show(null, form);
    showError(slot, error);
  }

  remove() {
    this.busy = false;
    this.cancelling.abort();
    this.transfer.discard();
    if (this.element.contains(document.activeElement)) {
      document.querySelector("main")?.focus({ preventScroll: true });
    }
    this.element.remove();
  }
}
