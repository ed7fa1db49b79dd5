// Lists of jobs, with their progress as it happens.
import { h } from "./dom.js";
import { subscribe } from "./feed.js";
import { capital, jobSummary, jobTitle } from "./format.js";
import { BY_NAME, CREATED, pagedList } from "./list.js";
import { inputLink } from "./spec_facts.js";
import { badge, emptyState, heading, linkButton } from "./widgets.js";

/** @typedef {import("./types.js").Job} Job */

const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];

/** @param {Job} job */
export const statusBadge = ({ status }) => badge(capital(status), status);

/** @type {import("./list.js").Column<Job>[]} */
const COLUMNS = [
  [
    "Job",
    (
      job,
    ) => [
      h("a", { href: `#/jobs/${job.id}` }, jobTitle(job)),
      job.name && h("p", { class: "hint" }, jobSummary(job)),
    ],
  ],
  ["Input", (job) => inputLink(job.spec), "minor quiet"],
  [
    "Status",
    (job) => [
      statusBadge(job),
      job.status === "queued" && job.queue_position &&
      h("span", { class: "hint" }, `#${job.queue_position}`),
      job.status === "running" &&
      h("progress", {
        id: `progress-${job.id}`,
        value: job.progress.fraction,
        "aria-label": "Progress",
      }),
    ],
    "status",
  ],
  ["Owner", (job) => job.owner, "minor muted"],
  CREATED,
];

/**
 * @param {import("./types.js").Route} route
 * @param {{empty: import("./dom.js").Child, filters?: import("./list.js").Filter[], scope?: Record<string, string>}} list
 */
function jobList(route, list) {
  subscribe(
    ["progress"],
    ({ job, fraction }) =>
      document.getElementById(`progress-${job}`)?.setAttribute("value", fraction),
    route.signal,
  );
  return pagedList(route, {
    path: "jobs",
    columns: COLUMNS,
    reloadOn: ["status", "deleted"],
    ...list,
  });
}

/**
 * The jobs that use one object.
 * @param {import("./types.js").Route} route
 * @param {Record<string, string>} scope
 */
export const jobsOf = async (route, scope) =>
  h(
    "section",
    { class: "stack" },
    h("h2", {}, "Jobs"),
    await jobList(route, { scope, empty: h("p", { class: "none" }, "No job has used it yet.") }),
  );

/** @type {import("./types.js").View} */
export async function jobsView(route) {
  const choices = (/** @type {string[]} */ values) =>
    values.map((value) => /** @type {[string, string]} */ ([value, capital(value)]));
  const filters = [
    BY_NAME,
    { name: "status", label: "Any status", choices: choices(STATUSES) },
    { name: "type", label: "Any type", choices: choices(["encode", "train"]) },
  ];
  const empty = emptyState(
    "No jobs yet",
    "An encode job turns events into grids. A train job learns a new encoder from them.",
  );
  return [
    heading("Jobs", {
      about: "Encoding and training, newest first.",
      actions: linkButton("New job", "#/jobs/new", "primary"),
    }),
    await jobList(route, { filters, empty }),
  ];
}
