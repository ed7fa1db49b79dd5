// A list of the API as a table: one page at a time, with filters, kept up to date.
import { call } from "./api.js";
import { fill, h, set } from "./dom.js";
import { subscribe } from "./feed.js";
import { date } from "./format.js";
import { coalesced } from "./pace.js";
import { remember } from "./router.js";
import { attempt, badge, button, emptyState, errorSlot, refill, select } from "./widgets.js";

const PAGE_SIZE = 50;
const RELOAD_REST_MS = 400;

/** @typedef {import("./dom.js").Child} Child */
/**
 * @template T
 * @typedef {[title: string, cell: (item: T) => Child, look?: string]} Column A phone leaves out those that look `minor`.
 */
/** @typedef {{name: string, label: string, choices?: import("./widgets.js").Choice[]}} Filter */

/** @type {Column<{created_at: string}>} */
export const CREATED = ["Created", (item) => date(item.created_at), "minor number muted"];

/** @param {string} collection @returns {Column<import("./types.js").Stored>} */
export const nameColumn = (collection) => [
  "Name",
  (item) => [
    h("a", { href: `#/${collection}/${item.id}` }, item.name),
    item.builtin ? badge("Built in") : item.shared && badge("Shared"),
  ],
];

/** @type {Filter} */
export const BY_NAME = { name: "name", label: "Exact name" };

/** @template T @param {Column<T>[]} columns @param {T[]} items */
function table(columns, items) {
  const titles = columns.map(([title, , look]) => h("th", { scope: "col", class: look }, title));
  const rows = items.map((item) =>
    h("tr", {}, columns.map(([, cell, look]) => h("td", { class: look }, cell(item))))
  );
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows));
}

/** @param {Filter} filter @param {string} value @param {(value: string) => void} onchange */
function filterControl({ label, choices }, value, onchange) {
  if (choices) {
    return set(select([["", label], ...choices], value, onchange), { "aria-label": label });
  }
  const input = h("input", { type: "search", value, placeholder: label, "aria-label": label });
  return set(input, { oninput: () => onchange(input.value) });
}

/**
 * @template T
 * @param {import("./types.js").Route} route
 * @param {object} list
 * @param {string} list.path
 * @param {Column<T>[]} list.columns
 * @param {Child} list.empty Shown while there is nothing at all.
 * @param {Filter[]} [list.filters]
 * @param {Record<string, string>} [list.scope] Filters that the user cannot change.
 * @param {string[]} [list.reloadOn] Events of the feed.
 */
export async function pagedList(
  { query, signal },
  { path, columns, empty, filters = [], scope, reloadOn = [] },
) {
  const chosen = Object.fromEntries(filters.map(({ name }) => [name, query.get(name) ?? ""]));
  /** @type {string[]} The cursors that led to this page. */
  let trail = [];
  /** @type {string?} */
  let next = null;
  let shown = "";
  const slot = errorSlot();
  const body = h("div", { class: "sheet" });
  const place = h("span", { class: "muted", role: "status" });
  const back = button("Previous", () => trail.length > 0 && turnTo(trail.slice(0, -1)));
  const forth = button(
    "Next",
    () => next && next !== trail[trail.length - 1] && turnTo([...trail, next]),
  );
  const pager = h("nav", { class: "row end", "aria-label": "Pages" }, place, back, forth);
  const controls = filters.map((filter) =>
    filterControl(filter, chosen[filter.name], (value) => {
      chosen[filter.name] = value;
      remember(chosen);
      turnTo([]);
    })
  );
  const tools = h("div", { class: "row filters", role: "search" }, controls);

  async function load() {
    const page = await call(path, {
      query: { ...scope, ...chosen, limit: PAGE_SIZE, cursor: trail[trail.length - 1] },
      signal,
    });
    const narrowed = trail.length > 0 || Object.values(chosen).some(Boolean);
    next = page.next;
    tools.hidden = filters.length === 0 || (!narrowed && page.items.length === 0);
    pager.hidden = !next && trail.length === 0;
    set(back, { "aria-disabled": trail.length === 0 && "true" });
    set(forth, { "aria-disabled": !next && "true" });
    const state = JSON.stringify([narrowed, page.items]);
    if (state === shown) return;
    shown = state;
    fill(place, `Page ${trail.length + 1}`);
    const nothing = narrowed
      ? emptyState("Nothing matches", "A filter must match exactly.")
      : empty;
    refill(body, page.items.length > 0 ? table(columns, page.items) : nothing);
  }

  const reload = coalesced(() => attempt(slot, load));

  /** @param {string[]} cursors */
  function turnTo(cursors) {
    trail = cursors;
    if (body.getBoundingClientRect().top < 0) body.scrollIntoView();
    reload();
  }

  await load();
  subscribe(["snapshot", ...reloadOn], coalesced(reload, RELOAD_REST_MS), signal);
  // An event may have come during the first load.
  if (reloadOn.length > 0) reload();
  return h("div", { class: "stack" }, tools, slot, body, pager);
}
