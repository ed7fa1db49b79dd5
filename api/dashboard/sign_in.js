// Asks for a token until the server takes one.
import { call, keepToken, session } from "./api.js";
import { fill, h } from "./dom.js";
import { attempt, errorSlot, labelled, prose } from "./widgets.js";

const HELP =
  "The first start writes one to `admin.token` in the data folder. `event-lstm token create` makes others.";

/** @param {string} reason Why the last token is no good. @returns {Promise<unknown>} The caller. */
export function signIn(reason) {
  return new Promise((resolve) => {
    const slot = fill(errorSlot(), reason || null);
    const token = h("input", {
      type: "password",
      required: true,
      autocomplete: "current-password",
    });
    const stay = h("input", { type: "checkbox" });
    const submit = async () => {
      // A header holds only ASCII. Anything else is a wrong token, for the server to refuse.
      session.token = token.value.trim().replace(/[^ -~]/g, "?");
      const caller = await call("me");
      keepToken(session.token, stay.checked);
      resolve(caller);
    };
    const form = h(
      "form",
      { class: "card sign-in" },
      h("img", { src: "dashboard/icon.svg", alt: "" }),
      h("h1", {}, "Sign in to event-lstm"),
      labelled("Token", token, slot, h("p", { class: "hint" }, prose(HELP))),
      h("label", { class: "check" }, stay, "Stay signed in on this device"),
      h("button", { class: "button primary" }, "Sign in"),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      attempt(slot, submit);
    });
    document.title = "Sign in · event-lstm";
    fill(document.body, h("main", {}, form));
    token.focus();
  });
}
