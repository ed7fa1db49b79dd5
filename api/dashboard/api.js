// Calls the public API. Paths are relative to the page, so that a proxy may add a prefix.

/** @typedef {Record<string, string | number | null | undefined>} Query */
/** @typedef {{method?: string, query?: Query, json?: unknown, headers?: Record<string, string>, signal?: AbortSignal, keepalive?: boolean}} Options */

const TOKEN_KEY = `event-lstm token for ${location.pathname}`;
export const UNREACHABLE = "The server cannot be reached.";

/** Who is signed in. It fires `refused` when the server no longer takes the token. */
export const session = Object.assign(new EventTarget(), {
  token: sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY),
  user: "",
  admin: false,
});

/** @param {string} token @param {boolean} beyondThisTab */
export function keepToken(token, beyondThisTab) {
  (beyondThisTab ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}

export function forgetToken() {
  session.token = null;
  sessionStorage.removeItem(TOKEN_KEY);
  localStorage.removeItem(TOKEN_KEY);
}

/** A refusal, in the server's words. Its status is 0 if there was no answer. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/**
 * @param {number} status
 * @param {{detail?: string}?} body Null if a proxy answered in its own way.
 */
export function refusal(status, body) {
  const problem = new Problem(status, body?.detail ?? `The server answered with status ${status}.`);
  if (status === 401) session.dispatchEvent(new CustomEvent("refused", { detail: problem }));
  return problem;
}

/** @param {Query} query Empty values are left out. */
export function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/** @param {string} path Below /v1. @param {Query} query */
export const apiUrl = (path, query = {}) =>
  new URL(`v1/${path}${queryText(query)}`, location.href).href;

/** @returns {Record<string, string>} */
export const authorization =
  () => (session.token ? { Authorization: `Bearer ${session.token}` } : {});

/** @param {string} path @param {Options} options */
export async function request(path, { query, json, headers, ...options } = {}) {
  const answer = await fetch(apiUrl(path, query), {
    method: json ? "POST" : "GET",
    headers: {
      ...authorization(),
      ...(json ? { "Content-Type": "application/json" } : {}),
      ...headers,
    },
    body: JSON.stringify(json),
    ...options,
  }).catch((error) => {
    throw options.signal?.aborted ? error : new Problem(0, UNREACHABLE);
  });
  if (!answer.ok) throw refusal(answer.status, await answer.json().catch(() => null));
  return answer;
}

/** @param {string} path @param {Options} [options] @returns {Promise<any>} */
export const call = async (path, options) => (await request(path, options)).json();

/** @param {string} path @param {Options} options */
export const fetchPicture = async (path, options) =>
  createImageBitmap(await (await request(path, options)).blob());

/**
 * A URL that works without headers, for a download or a stream.
 * @param {string} path
 */
export async function ticketUrl(path) {
  const { ticket } = await call("tickets", { json: { path: `/v1/${path}` } });
  return apiUrl(path, { ticket: session.token && ticket });
}
