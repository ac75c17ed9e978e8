// Where the reader is, kept in the address: #/CRAB/PANEL/ITEM.

import { encodePath } from "./api.js";
import { useListener } from "./hooks.js";
import { useState } from "./ui.js";

/** @typedef {{ crab: string, panel: string, item: string }} Route */

/** @param {string} crab @param {string} [panel] @param {string} [item] @returns {string} */
export function link(crab, panel = "feed", item = "") {
  return `#/${encodeURIComponent(crab)}/${panel}${item && `/${encodePath(item)}`}`;
}

/** @param {string} text @returns {string} */
export function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @returns {Route} */
export function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useListener(window, "hashchange", () => setHash(location.hash));
  const [, crab = "", panel = "", ...item] = hash.split("/").map(decode);
  return { crab, panel, item: item.join("/") };
}
