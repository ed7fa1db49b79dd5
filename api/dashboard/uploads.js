// Takes files, dropped anywhere or picked, and lists their uploads above whatever view is open.
import { h } from "./dom.js";
import { Upload } from "./upload.js";
import { button, icon } from "./widgets.js";

/** A browser has six connections to a server, and the views need some. */
const AT_ONCE = 2;

const tray = h("ul", { class: "uploads", "aria-label": "Uploads" });
/** @type {Upload[]} */
let uploads = [];
/** @type {Upload[]} */
const waiting = [];
let running = 0;

/** @param {Upload} upload */
async function enqueue(upload) {
  waiting.push(upload);
  if (running === AT_ONCE) return;
  running++;
  while (waiting.length > 0) await waiting.shift()?.run();
  running--;
}

/** @param {FileList?} files */
function add(files) {
  for (const file of Array.from(files ?? [])) {
    const upload = new Upload(file, enqueue);
    uploads.push(upload);
    tray.append(upload.element);
  }
  tray.scrollIntoView({ block: "nearest" });
}

/** @param {(upload: Upload) => boolean} which */
function clear(which) {
  uploads.filter(which).forEach((upload) => upload.remove());
  uploads = uploads.filter((upload) => upload.element.isConnected);
}

/** @param {AbortSignal} signal Ends the session, and so its uploads. */
export function uploadTray(signal) {
  signal.addEventListener("abort", () => clear(() => true));
  addEventListener("pagehide", () => clear(() => true), { signal });
  addEventListener("hashchange", () => clear((upload) => upload.stored), { signal });
  addEventListener(
    "beforeunload",
    (event) => uploads.some((upload) => upload.busy) && event.preventDefault(),
    { signal },
  );
  return tray;
}

/** @param {string} label @param {string} [look] */
export function uploadButton(label, look) {
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.addEventListener("change", () => {
    add(picker.files);
    picker.value = "";
  });
  return [button([icon("upload"), label], () => picker.click(), look), picker];
}

/** @param {AbortSignal} signal */
export function acceptDrops(signal) {
  const veil = h(
    "div",
    { class: "veil", hidden: true },
    icon("upload"),
    "Drop recordings, archives or models",
  );
  document.body.append(veil);
  const onDrag = (/** @type {DragEvent} */ event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    veil.hidden = event.type === "drop";
    if (event.type === "drop") add(event.dataTransfer.files);
  };
  addEventListener("dragover", onDrag, { signal });
  addEventListener("drop", onDrag, { signal });
  veil.addEventListener("dragleave", () => (veil.hidden = true));
}
