// The player as a page of its own, where a second result can be put beside the first.
import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { date, jobTitle } from "./format.js";
import { hasGrids } from "./job.js";
import { player } from "./player.js";
import { remember } from "./router.js";
import { inputLink } from "./spec_facts.js";
import { inputOf } from "./timeline.js";
import { heading, labelled, linkButton, options } from "./widgets.js";

/** @typedef {import("./types.js").Job} Job */

const MOST_CHOICES = 100;

/**
 * The newest results of the job's input, and of any.
 * @param {Job} job
 * @param {AbortSignal} signal
 * @returns {Promise<Job[]>}
 */
async function candidates({ spec }, signal) {
  const finished = { type: "encode", status: "succeeded", limit: MOST_CHOICES };
  const queries = [
    { ...finished, recording: spec.recordings?.[0], dataset: spec.dataset },
    finished,
  ];
  const pages = await Promise.all(queries.map((query) => call("jobs", { query, signal })));
  return pages.flatMap((page) => page.items);
}

/** @type {import("./types.js").View} */
export async function playView({ id, query, signal }) {
  const wanted = query.get("with");
  /** @type {[Job, Job?]} */
  const [job, named] = await Promise.all([
    call(`jobs/${id}`, { signal }),
    wanted && call(`jobs/${encodeURIComponent(wanted)}`, { signal }),
  ]);
  if (!hasGrids(job)) throw new Error("This job has no grids to play.");
  const found = [...(await candidates(job, signal)), ...(named ? [named] : [])].filter((other) =>
    other.id !== id && hasGrids(other)
  );
  const others = new Map(found.map((other) => [other.id, other]));
  const alike = (/** @type {Job} */ other) => inputOf(other) === inputOf(job);
  const group = (/** @type {string} */ label, /** @type {boolean} */ same) => {
    const members = [...others.values()].filter((other) => alike(other) === same);
    return members.length > 0 &&
      h(
        "optgroup",
        { label },
        options(
          members.map((other) => [other.id, `${jobTitle(other)} (${date(other.created_at)})`]),
        ),
      );
  };
  const second = h(
    "select",
    {},
    options([["", "Nothing"]]),
    group("Same input", true),
    group("Other inputs", false),
  );
  second.value = (named || found.find(alike))?.id ?? "";
  const place = h("div", { class: "theatre" });
  let playing = new AbortController();

  function show() {
    playing.abort();
    playing = new AbortController();
    const other = others.get(second.value);
    fill(place, player(other ? [job, other] : [job], playing.signal));
    if (!signal.aborted) remember({ with: second.value });
  }

  second.addEventListener("change", show);
  signal.addEventListener("abort", () => playing.abort());
  show();
  const actions = [
    h("div", { class: "inline" }, labelled("Compare with", second)),
    linkButton("Try other settings", `#/jobs/new?from=${id}`),
  ];
  return [heading("Compare", { back: "jobs", about: inputLink(job.spec), actions }), place];
}
