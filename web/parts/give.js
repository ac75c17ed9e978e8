// Giving files to a crab.

import { messageOf, upload, withQuery } from "../lib/api.js";
import { size } from "../lib/format.js";
import { useListener } from "../lib/hooks.js";
import { html, useRef, useState } from "../lib/ui.js";
import { Icon } from "./icon.js";
import { toast } from "./notice.js";

/** @typedef {import("../lib/life.js").Life} Life */
/** @typedef {import("../lib/ui.js").View} View */

/** The server's limit, checked here so that the refusal needs no upload. */
const MAX_BYTES = 32 * 2 ** 20;

/** @param {Life} life @param {File[]} files @returns {Promise<string[]>} where they are in the box */
export async function give(life, files) {
  const [paths, failures] = [/** @type {string[]} */ ([]), /** @type {string[]} */ ([])];
  for (const file of files) {
    const show = (/** @type {number} */ progress) => toast(`Sending ${file.name}`, { progress });
    try {
      if (file.size > MAX_BYTES) throw new Error(`It is ${size(file.size)} and the limit is ${size(MAX_BYTES)}.`);
      const body = await file.arrayBuffer().catch(() => Promise.reject("It cannot be read. Is it a folder?"));
      show(0);
      paths.push((await upload(withQuery(`${life.url}/files`, { name: file.name, once: true }), new Blob([body]), show)).path);
    } catch (error) {
      failures.push(`${file.name} was not given. ${messageOf(error)}`);
    }
  }
  const given = files.length === 1 ? files[0].name : `${files.length} files`;
  if (files.length) toast(failures.join(" ") || `${life.crab.name} has ${given}.`, { failed: failures.length > 0 });
  return paths;
}

/** A button that asks for files. @param {{ take: (files: File[]) => unknown, children: View, [attribute: string]: unknown }} props @returns {View} */
export function Picker({ take, children, ...rest }) {
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  const onChange = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget: input }) => {
    take([...(input.files ?? [])]);
    input.value = "";
  };
  return html`<input ref=${picker} type="file" multiple hidden onChange=${onChange} />
    <button type="button" onClick=${() => picker.current?.click()} ...${rest}>${children}</button>`;
}

/** Takes files dropped anywhere on the page. @param {{ take: (files: File[]) => unknown, text: string }} props @returns {View} */
export function DropZone({ take, text }) {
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
    take([...(event.dataTransfer?.files ?? [])]);
  });
  return over && html`<div class="drop"><p><${Icon} name="download" />${text}</p></div>`;
}
