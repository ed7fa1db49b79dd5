// Shows the view that the URL's fragment names: #/SECTION[/ID][?QUERY].
import { queryText } from "./api.js";
import { fill, set } from "./dom.js";
import { errorSlot, heading, showError } from "./widgets.js";

function currentRoute() {
  const [path, query] = location.hash.slice("#/".length).split(/\?(.*)/);
  const [section, id = ""] = path.split("/");
  return {
    section: section || "recordings",
    id: encodeURIComponent(id),
    query: new URLSearchParams(query),
  };
}

/**
 * Notes a view's state in its URL, without showing the view anew.
 * @param {import("./api.js").Query} changes
 */
export function remember(changes) {
  const query = { ...Object.fromEntries(currentRoute().query), ...changes };
  history.replaceState(null, "", (location.hash.split("?")[0] || "#/") + queryText(query));
}

/**
 * @param {Record<string, import("./types.js").View>} views By `SECTION`, `SECTION/ID` or `SECTION/:id`.
 * @param {HTMLElement} main
 * @param {HTMLElement} nav
 * @param {AbortSignal} until
 */
export function startRouter(views, main, nav, until) {
  let leaving = new AbortController();

  /** @param {boolean} takeFocus */
  async function show(takeFocus) {
    leaving.abort();
    leaving = new AbortController();
    const { signal } = leaving;
    const { section, id, query } = currentRoute();
    const known = new Map(Object.entries(views));
    const view = id
      ? (known.get(`${section}/${id}`) ?? known.get(`${section}/:id`))
      : known.get(section);
    set(main, { "aria-busy": "true" });
    const content =
      await (view?.({ id, query, signal }) ?? Promise.reject(new Error("There is no such page.")))
        .catch((error) => {
          const slot = errorSlot();
          showError(slot, error);
          return [
            heading(view && error.status !== 404 ? "This page did not load" : "Not found"),
            slot,
          ];
        });
    if (signal.aborted) return;
    set(fill(main, content), { "aria-busy": null });
    const current = `#/${section === "play" ? "jobs" : section}`;
    nav.querySelectorAll("a").forEach((link) =>
      set(link, { "aria-current": link.hash === current && "page" })
    );
    const title = main.querySelector("h1");
    document.title = `${title?.textContent} · event-lstm`;
    scrollTo(0, 0);
    if (takeFocus) title?.focus({ preventScroll: true });
  }

  addEventListener("hashchange", () => show(true), { signal: until });
  until.addEventListener("abort", () => leaving.abort());
  show(false);
}
