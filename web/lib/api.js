// Requests to the server that served this page. Each needs the sign-in cookie and this page's key.

import { markStale } from "./fresh.js";
import { keep, kept } from "./kept.js";

/** Every port of this host is sent the cookie. Only this one can read the key, which signing in puts in the address. */
const KEY_NAME = "page-key";
const givenKey = new URLSearchParams(location.search).get(KEY_NAME);
if (givenKey) {
  keep(KEY_NAME, givenKey);
  history.replaceState(null, "", `/${location.hash}`);
}
const key = givenKey ?? kept(KEY_NAME) ?? "";

const NO_ANSWER = "pagu does not answer. Is it still running?";

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 when the server did not answer */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {number} status @param {{ error?: string } | null} body @returns {ApiError} */
function refusal(status, body) {
  if (status === 401) location.replace(`/?token=${location.hash}`);
  return new ApiError(body?.error ?? `The server answered ${status}.`, status);
}

/** @param {string} url @param {Record<string, string | number | boolean>} [query] @returns {string} */
export function withQuery(url, query) {
  const pairs = Object.entries(query ?? {}).map(([name, value]) => [name, String(value)]);
  return query ? `${url}?${new URLSearchParams(pairs)}` : url;
}

/**
 * An address for what cannot send a header: a picture, a download or a WebSocket.
 * @param {string} url
 * @param {Record<string, string | number>} [query]
 * @returns {string}
 */
export const keyed = (url, query) => withQuery(url, { ...query, [KEY_NAME]: key });

/** @param {string} url @param {string} [method] @param {object} [body] @returns {Promise<Response>} */
export async function request(url, method = "GET", body) {
  const headers = { [KEY_NAME]: key, ...(body && { "content-type": "application/json" }) };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError(NO_ANSWER, 0);
  });
  if (method !== "GET") markStale();
  if (response.ok) return response;
  throw refusal(response.status, await response.json().catch(() => null));
}

/** @param {string} url @param {Record<string, string | number>} [query] @returns {Promise<any>} */
export const get = async (url, query) => (await request(withQuery(url, query))).json();

/** @param {string} method @param {string} url @param {object} [body] @returns {Promise<any>} */
export async function send(method, url, body) {
  const response = await request(url, method, body);
  return response.status === 204 ? null : response.json();
}

/** @param {string} url @param {object} [body] @returns {Promise<any>} */
export const post = (url, body = {}) => send("POST", url, body);

/** `fetch` cannot say how much has gone. @param {string} url @param {Blob} body @param {(part: number) => void} onProgress @returns {Promise<any>} */
export function upload(url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const sending = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    sending.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    sending.onerror = () => reject(new ApiError(NO_ANSWER, 0));
    sending.onload = () => (sending.status < 300 ? resolve(sending.response) : reject(refusal(sending.status, sending.response)));
    sending.onloadend = markStale;
    sending.open("POST", url);
    sending.setRequestHeader(KEY_NAME, key);
    sending.send(body);
  });
}

/** Escapes each part of a path and keeps its slashes. @param {string} path @returns {string} */
export function encodePath(path) {
  return path.split("/").map(encodeURIComponent).join("/");
}

/** @param {string} crab @returns {string} */
export const crabUrl = (crab) => `/api/crabs/${encodeURIComponent(crab)}`;

/** @param {string} crab @param {string} path @returns {string} */
export const fileUrl = (crab, path) => `${crabUrl(crab)}/files/${encodePath(path)}`;

/** As a sentence. Only an ordinary word gets a capital: not an address, a file's name or pagu's own. @param {unknown} error @returns {string} */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^(?!pagu\b)\p{Ll}(?=\p{Ll}*,? )/u, (letter) => letter.toUpperCase());
}
