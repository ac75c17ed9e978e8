// Giving files to a crab.

import { messageOf, request } from "../lib/api.js";
import { size } from "../lib/format.js";
import { useListener } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Icon } from "./icon.js";
import { toast } from "./notice.js";

/** @typedef {import("../lib/life.js").Life} Life */

/** The server's limit, checked here so that the refusal needs no upload. */
const MAX_BYTES = 32 * 2 ** 20;

/** @param {Life} life @param {File[]} files */
export async function give(life, files) {
  const failures = [];
  for (const file of files) {
    try {
      if (file.size > MAX_BYTES) throw new Error(`It is ${size(file.size)} and the limit is ${size(MAX_BYTES)}.`);
      const body = await file.arrayBuffer().catch(() => Promise.reject("It cannot be read. Is it a folder?"));
      await request(`${life.url}/files?name=${encodeURIComponent(file.name)}`, { method: "POST", body });
    } catch (error) {
      failures.push(`${file.name} was not given. ${messageOf(error)}`);
    }
  }
  const given = files.length === 1 ? files[0].name : `${files.length} files`;
  if (files.length) toast(failures.join(" ") || `${life.crab.name} has ${given}.`, failures.length > 0);
}

/** Takes files dropped anywhere on the page. @param {{ life: Life }} props @returns {import("../lib/ui.js").View} */
export function DropZone({ life }) {
  const [over, setOver] = useState(false);
  /** @param {string} type @param {(event: DragEvent) => void} act */
  const useFileDrag = (type, act) =>
    useListener(document, type, (/** @type {DragEvent} */ event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      act(event);
    });
  useFileDrag("dragover", () => setOver(true));
  useFileDrag("dragleave", (event) => setOver(event.relatedTarget !== null));
  useFileDrag("drop", (event) => {
    setOver(false);
    give(life, [...(event.dataTransfer?.files ?? [])]);
  });
  return over && html`<div class="drop"><p><${Icon} name="download" />Drop to give it to ${life.crab.name}</p></div>`;
}
