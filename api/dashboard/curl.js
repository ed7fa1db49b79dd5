// A job's request as a command for a POSIX shell.
import { apiUrl, session } from "./api.js";
import { fill, h } from "./dom.js";
import { sleep } from "./pace.js";
import { announce, button, prose } from "./widgets.js";

const COPIED_MS = 2000;

/** @param {string} text */
const quoted = (text) => `'${text.replace(/'/g, "'\\''")}'`;

/** @param {import("./types.js").Spec} spec */
function curlCommand(spec) {
  const members = Object.entries(spec).map(([name, value]) =>
    `  "${name}": ${JSON.stringify(value)}`
  );
  const token = session.token && '-H "Authorization: Bearer $TOKEN"';
  return [`curl ${quoted(apiUrl("jobs"))}`, token, `-d ${quoted(`{\n${members.join(",\n")}\n}`)}`]
    .filter(Boolean).join(" \\\n");
}

export function curlCard() {
  const command = h("pre", { class: "command" });
  const copy = button("Copy", copyCommand, "small");

  async function copyCommand() {
    // Unlike navigator.clipboard, this also works on a plain HTTP address.
    getSelection()?.selectAllChildren(command);
    if (!document.execCommand("copy")) return;
    getSelection()?.removeAllRanges();
    announce("Copied the command.");
    fill(copy, "Copied");
    await sleep(COPIED_MS);
    fill(copy, "Copy");
  }

  const hint = `It leaves out what the server fills in.${
    session.token ? " Set `TOKEN` to your token first." : ""
  }`;
  const title = h("div", { class: "row spread" }, h("h2", {}, "The same with curl"), copy);
  return {
    element: h(
      "section",
      { class: "card" },
      title,
      command,
      h("p", { class: "hint" }, prose(hint)),
    ),
    show: (/** @type {import("./types.js").Spec} */ spec) => fill(command, curlCommand(spec)),
  };
}
