// Sends one file as a resumable upload. It stays on the server until it has been read, so that
// another try, with other options or as another kind of object, does not send it again.
import { apiUrl, authorization, call, Problem, refusal, request, UNREACHABLE } from "./api.js";

const TUS = { "Tus-Resumable": "1.0.0" };

export class Transfer {
  /** @param {File} file */
  constructor(file) {
    this.file = file;
    this.id = "";
  }

  /**
   * Sends what the server lacks.
   * @param {(sent: number) => void} onprogress
   * @param {AbortSignal} signal
   */
  async send(onprogress, signal) {
    const headers = { ...TUS, "Upload-Length": String(this.file.size) };
    const { id, offset } =
      await (this.id ? call(`uploads/${this.id}`) : call("uploads", { method: "POST", headers }));
    this.id = id;
    signal.throwIfAborted();
    if (offset === this.file.size) return;
    // fetch() does not tell how much it has sent.
    const patch = new XMLHttpRequest();
    patch.open("PATCH", apiUrl(`uploads/${id}`));
    patch.responseType = "json";
    const position = {
      "Upload-Offset": String(offset),
      "Content-Type": "application/offset+octet-stream",
    };
    for (const [name, value] of Object.entries({ ...authorization(), ...TUS, ...position })) {
      patch.setRequestHeader(name, value);
    }
    patch.upload.onprogress = ({ loaded }) => onprogress(offset + loaded);
    signal.addEventListener("abort", () => patch.abort());
    await new Promise((resolve) => {
      patch.onloadend = resolve;
      patch.send(this.file.slice(offset));
    });
    signal.throwIfAborted();
    if (patch.status === 0) {
      throw new Problem(
        0,
        `${UNREACHABLE} Or the file cannot be read: a folder must be sent as an archive.`,
      );
    }
    if (patch.status >= 400) throw refusal(patch.status, patch.response);
  }

  /**
   * @param {string} collection
   * @param {Record<string, string>} options
   * @param {AbortSignal} signal
   */
  async store(collection, options, signal) {
    const query = { ...options, name: options.name || this.file.name, upload: this.id };
    const stored = await call(collection, { method: "POST", query, signal });
    this.id = "";
    return stored;
  }

  /** Frees the user's quota. If this fails, the upload expires by itself. */
  discard() {
    if (this.id) {
      request(`uploads/${this.id}`, { method: "DELETE", headers: TUS, keepalive: true }).catch(() =>
        null
      );
    }
    this.id = "";
  }
}
