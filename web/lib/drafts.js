// Words that are typed and not yet taken. They outlast a change of tab or crab, a closed dialog and a reload.

import { useListener } from "./hooks.js";
import { keep, kept } from "./kept.js";
import { useState } from "./ui.js";

/** @typedef {Record<string, string>} Values */

/** @type {Map<string, Values | null>} */
const held = new Map();
const changes = new EventTarget();
/** A field of such a name is never written to the browser's storage. */
const SECRET = /^(key|token)$|_KEY$/;

/** @param {string} name @returns {Values | null} */
export function draft(name) {
  if (!held.has(name)) held.set(name, JSON.parse(kept(`draft.${name}`) ?? "null"));
  return held.get(name) ?? null;
}

/** @param {string} name @param {Values | null} values */
export function setDraft(name, values) {
  held.set(name, values);
  keep(`draft.${name}`, values && JSON.stringify(values, (field, value) => (SECRET.test(field) ? undefined : value)));
  changes.dispatchEvent(new Event(name));
}

/** @param {string} name @returns {Values | null} */
export function useDraft(name) {
  const [, setChanges] = useState(0);
  useListener(changes, name, () => setChanges((count) => count + 1));
  return draft(name);
}
