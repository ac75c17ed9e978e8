// Requests to the server that served this page. The sign-in cookie goes with each.

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 when the server did not answer */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} url @param {RequestInit} [options] @returns {Promise<Response>} */
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new ApiError("pagu does not answer. Is it still running?", 0);
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(refusal.error ?? `The server answered ${response.status}.`, response.status);
}

/** @param {string} url @param {Record<string, string | number>} [query] @returns {Promise<any>} */
export async function get(url, query) {
  const pairs = Object.entries(query ?? {}).map(([name, value]) => [name, String(value)]);
  return (await request(query ? `${url}?${new URLSearchParams(pairs)}` : url)).json();
}

/** @param {string} url @param {object} body @returns {Promise<any>} */
export async function post(url, body) {
  const headers = { "content-type": "application/json" };
  return (await request(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Escapes each part of a path and keeps its slashes. @param {string} path @returns {string} */
export function encodePath(path) {
  return path.split("/").map(encodeURIComponent).join("/");
}

/** @param {string} crab @param {string} path @returns {string} */
export function fileUrl(crab, path) {
  return `/api/crabs/${encodeURIComponent(crab)}/files/${encodePath(path)}`;
}

/** @param {unknown} error @returns {string} */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}
