// What can be done with any stored object: download, share and delete.
import { call, request, session, ticketUrl } from "./api.js";
import { fill, h } from "./dom.js";
import { actionButton, announce, button, errorSlot, icon } from "./widgets.js";

/** @typedef {{id: string, owner: string, shared: boolean, builtin?: boolean}} Owned */

/** @param {Owned} object */
export const mayChange = (object) =>
  !object.builtin && (session.admin || object.owner === session.user);

/** @param {string} label @param {() => string} path @param {HTMLElement} slot */
export const downloadButton = (label, path, slot) =>
  actionButton(
    [icon("download"), label],
    slot,
    async () => h("a", { href: await ticketUrl(path()), download: true }).click(),
  );

/** @param {string} path @param {Owned} object @param {HTMLElement} slot */
function shareButton(path, object, slot) {
  const label = () => (object.shared ? "Stop sharing" : "Share");
  const element = actionButton(label(), slot, async () => {
    object.shared =
      (await call(path, { method: "PATCH", json: { shared: !object.shared } })).shared;
    fill(element, label());
    announce(object.shared ? "Every user can now see it." : "It is no longer shared.");
  });
  element.title = "Every user of this server may read and use what is shared";
  return element;
}

/** @param {string} collection @param {string} id @param {string} name */
function confirmDeletion(collection, id, name) {
  const slot = errorSlot();
  const remove = async () => {
    await request(`${collection}/${id}`, { method: "DELETE" });
    dialog.close();
    announce(`Deleted ${name}.`);
    location.replace(`#/${collection}`);
  };
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-labelledby": "question" },
    h("h2", { id: "question" }, `Delete this ${collection.slice(0, -1)}?`),
    h(
      "p",
      {},
      h("strong", {}, name),
      collection === "jobs" && " and its files",
      " will be gone for good.",
    ),
    slot,
    h(
      "div",
      { class: "row end" },
      button("Keep", () => dialog.close()),
      actionButton("Delete", slot, remove, "danger"),
    ),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
}

/**
 * @param {import("./types.js").Collection} collection
 * @param {Owned} object
 * @param {string} name
 * @param {HTMLElement} slot
 */
export function ownerButtons(collection, object, name, slot) {
  if (!mayChange(object)) return [];
  const remove = button("Delete", () => confirmDeletion(collection, object.id, name), "wary");
  return [shareButton(`${collection}/${object.id}`, object, slot), remove];
}

/**
 * @param {import("./types.js").Collection} collection
 * @param {import("./types.js").Stored} object
 * @param {HTMLElement} slot
 */
export const fileButtons = (collection, object, slot) => [
  downloadButton("Download", () => `${collection}/${object.id}/content`, slot),
  ...ownerButtons(collection, object, object.name, slot),
];
