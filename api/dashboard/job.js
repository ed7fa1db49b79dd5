// One job, from its place in the queue to its result.
import { downloadButton, mayChange, ownerButtons } from "./actions.js";
import { call, queryText } from "./api.js";
import { fill, h } from "./dom.js";
import { subscribe } from "./feed.js";
import { bytes, capital, count, duration, jobSummary, jobTitle, loss } from "./format.js";
import { statusBadge } from "./jobs.js";
import { lossChart } from "./loss_chart.js";
import { coalesced } from "./pace.js";
import { player } from "./player.js";
import { inputLink, objectLink, specFacts } from "./spec_facts.js";
import {
  actionButton,
  announce,
  attempt,
  card,
  errorSlot,
  facts,
  heading,
  linkButton,
  provenance,
  refill,
} from "./widgets.js";

/** @typedef {import("./types.js").Job} Job */

const RELOAD_REST_MS = 250;

/** @param {Job} job */
const unfinished = ({ status }) => status === "queued" || status === "running";

/** @param {Job} job */
export const hasGrids = (job) => job.type === "encode" && job.artifacts.length > 0;

/** @param {Job} job */
function progressText({ status, queue_position, slurm, progress: { fraction, epoch, eta_s } }) {
  if (status === "queued") {
    return queue_position && queue_position > 1
      ? `Number ${count(queue_position)} in the queue`
      : "Next in the queue";
  }
  if (slurm?.state === "pending" && fraction === 0) return "Waiting in Slurm's queue";
  const left = eta_s !== null && `about ${duration(1e6 * Math.max(1, Math.round(eta_s)))} left`;
  return [`${Math.floor(100 * fraction)}%`, epoch && `epoch ${count(epoch)}`, left].filter(Boolean)
    .join(" · ");
}

/** @param {Job} job */
function resultFacts({ type, result, artifacts }) {
  if (!result) return {};
  const own = type === "train"
    ? {
      Model: objectLink("models", result.model),
      "Validation loss": loss(result.validation_loss),
      "Baseline loss": loss(result.baseline_loss),
      "Best epoch": `${count(result.best_epoch)} of ${count(result.epochs)}`,
    }
    : {
      Shape: result.shape.join(" × "),
      Events: count(result.events),
      "Empty clips": result.empty_clips && count(result.empty_clips),
    };
  return {
    ...own,
    Size: artifacts[0] && bytes(artifacts[0].bytes),
    Took: duration(1e6 * result.seconds),
  };
}

/** @param {import("./types.js").Slurm} slurm */
const slurmCard = ({ job_ids, state, reason, nodes, parts, parts_done }) =>
  card(
    "Slurm",
    facts({
      State: capital(state),
      Reason: reason,
      [job_ids.length > 1 ? "Job ids" : "Job id"]: job_ids.join(", "),
      [nodes.length > 1 ? "Nodes" : "Node"]: nodes.join(", "),
      Parts: parts > 1 && `${count(parts_done)} of ${count(parts)} done`,
    }),
  );

/** @param {Job} job @param {HTMLElement} slot @param {() => unknown} reload */
function actions(job, slot, reload) {
  const { id, result, spec } = job;
  const again = linkButton("Run again…", `#/jobs/new?from=${id}`);
  if (unfinished(job)) {
    const cancel = () => call(`jobs/${id}/cancel`, { method: "POST" }).then(reload);
    return [again, mayChange(job) && actionButton("Cancel job", slot, cancel, "wary")];
  }
  const input = { recording: spec.recordings?.[0], dataset: spec.dataset };
  return [
    hasGrids(job) && linkButton("Compare", `#/play/${id}`, "primary"),
    result?.model &&
    linkButton(
      "Encode with it",
      `#/jobs/new${queryText({ model: result.model, ...input })}`,
      "primary",
    ),
    again,
    ...job.artifacts.map((artifact) =>
      downloadButton(artifact.name, () => `artifacts/${artifact.id}/content`, slot)
    ),
    ...ownerButtons("jobs", job, jobTitle(job), slot),
  ];
}

/** @param {Job} job Finished. @param {AbortSignal} signal */
function outcome(job, signal) {
  if (job.error) return h("p", { class: "notice bad", role: "alert" }, job.error.detail);
  if (hasGrids(job)) return player([job], signal);
  return job.type === "encode" && job.result &&
    h("p", { class: "notice warn" }, "Its grids have been deleted. Run it again to see them.");
}

/** @type {import("./types.js").View} */
export async function jobView(route) {
  const { id, signal } = route;
  /** @type {Job} */
  let job = await call(`jobs/${id}`, { signal });
  const slot = errorSlot();
  const [top, state, details] = [h("div"), h("div", { class: "state" }), h("div")];
  const cluster = h("div");
  const bar = h("progress", { "aria-label": "Progress" });
  const words = h("p", { class: "figures" });

  function showProgress() {
    bar.value = job.progress.fraction;
    fill(words, progressText(job));
  }

  function showPlace() {
    cluster.hidden = !job.slurm;
    fill(cluster, job.slurm && slurmCard(job.slurm));
    showProgress();
  }

  function show() {
    const about = [statusBadge(job), job.name && jobSummary(job)];
    refill(
      top,
      heading(jobTitle(job), { back: "jobs", about, actions: actions(job, slot, reload) }),
    );
    fill(
      state,
      unfinished(job) ? h("section", { class: "card" }, words, bar) : outcome(job, signal),
    );
    fill(details, facts({ Input: inputLink(job.spec), ...resultFacts(job), ...provenance(job) }));
    showPlace();
  }

  async function load() {
    const before = job.status;
    job = await call(`jobs/${id}`, { signal });
    if (job.status === before) return showPlace();
    announce(`Job ${job.status}.`);
    show();
  }
  const reload = coalesced(() => attempt(slot, load), RELOAD_REST_MS);

  subscribe(["snapshot"], reload, signal);
  // Any job's change may move this one in the queue.
  subscribe(
    ["status"],
    (changed) => (changed.id === id || job.status === "queued") && reload(),
    signal,
  );
  subscribe(
    ["deleted"],
    (deleted) => deleted.job === id && fill(slot, "This job has been deleted."),
    signal,
  );
  subscribe(
    ["progress"],
    (progress) => progress.job === id && Object.assign(job, { progress }) && showProgress(),
    signal,
  );
  show();
  // It may have changed before the subscriptions began.
  if (unfinished(job)) reload();
  const work = h(
    "div",
    { class: "stack" },
    state,
    job.type === "train" && lossChart(route, slot),
    card("Settings", specFacts(job.spec)),
  );
  const side = h("div", { class: "stack" }, card("Details", details), cluster);
  return [top, slot, h("div", { class: "columns" }, work, side)];
}
