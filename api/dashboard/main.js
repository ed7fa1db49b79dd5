// Starts the page: signs in if the server asks for it, then builds the frame around the views.
import { call, forgetToken, session } from "./api.js";
import { datasetsView, datasetView } from "./datasets.js";
import { fill, h } from "./dom.js";
import { followJobs, subscribe } from "./feed.js";
import { capital } from "./format.js";
import { jobView } from "./job.js";
import { jobFormView } from "./job_form.js";
import { jobsView } from "./jobs.js";
import { modelsView, modelView } from "./models.js";
import { playView } from "./play.js";
import { recordingView } from "./recording.js";
import { recordingsView } from "./recordings.js";
import { startRouter } from "./router.js";
import { signIn } from "./sign_in.js";
import { acceptDrops, uploadTray } from "./uploads.js";
import { announcer, button, emptyState } from "./widgets.js";

const SECTIONS = ["recordings", "datasets", "jobs", "models"];
const VIEWS = {
  recordings: recordingsView,
  "recordings/:id": recordingView,
  datasets: datasetsView,
  "datasets/:id": datasetView,
  jobs: jobsView,
  "jobs/new": jobFormView,
  "jobs/:id": jobView,
  "play/:id": playView,
  models: modelsView,
  "models/:id": modelView,
};

/**
 * Shows the dashboard.
 * @returns {Promise<string>} When the session ends: the server's reason, if any.
 */
function runSession() {
  const ending = new AbortController();
  const { signal } = ending;
  return new Promise((resolve) => {
    const end = (reason = "") => {
      ending.abort();
      resolve(reason);
    };
    const main = h("main", { tabindex: -1 });
    const nav = h(
      "nav",
      { "aria-label": "Sections" },
      SECTIONS.map((name) => h("a", { href: `#/${name}` }, capital(name))),
    );
    const offline = h("p", { class: "notice warn offline", role: "status" });
    const brand = h(
      "a",
      { class: "brand", href: "#/" },
      h("img", { src: "dashboard/icon.svg", alt: "" }),
      "event-lstm",
    );
    const account = h(
      "div",
      { class: "account" },
      h("a", { href: "docs" }, "API"),
      session.token &&
        [h("span", { class: "user" }, session.user), button("Sign out", () => end(), "small")],
    );
    const skip = button("Skip to content", () => main.focus(), "skip");
    fill(
      document.body,
      h("header", { class: "bar" }, skip, brand, nav, account),
      offline,
      uploadTray(signal),
      main,
      fill(announcer), // empty of the last user's news
    );
    session.addEventListener(
      "refused",
      (event) => end(/** @type {CustomEvent} */ (event).detail.message),
      { signal },
    );
    subscribe(
      ["connected"],
      (up) => fill(offline, !up && "The connection to the server is lost. Trying again…"),
      signal,
    );
    acceptDrops(signal);
    followJobs(signal);
    startRouter(VIEWS, main, nav, signal);
  });
}

async function start() {
  let reason = "";
  let caller = await call("me").catch((error) => {
    if (error.status !== 401) throw error;
    if (session.token) reason = error.message;
  });
  for (;;) {
    if (!caller) {
      forgetToken();
      caller = await signIn(reason);
    }
    Object.assign(session, { user: caller.user, admin: caller.admin });
    reason = await runSession();
    caller = null;
  }
}

start().catch((error) => {
  const again = button("Try again", () => location.reload(), "primary");
  fill(
    document.body,
    h("main", {}, emptyState("The dashboard cannot start", error.message, again)),
  );
});
