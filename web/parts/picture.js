import { fileUrl, keyed } from "../lib/api.js";
import { html, useState } from "../lib/ui.js";
import { Icon } from "./icon.js";

/** An image from the box, or word that it is broken. @param {{ crab: string, path: string, alt: string, version?: string }} props @returns {import("../lib/ui.js").View} */
export function Picture({ crab, path, alt, version = "" }) {
  const [broken, setBroken] = useState("");
  const src = keyed(fileUrl(crab, path), { version });
  if (broken !== src) return html`<img class="picture" src=${src} alt=${alt} loading="lazy" onError=${() => setBroken(src)} />`;
  return html`<span class="broken"><${Icon} name="image" />${path} cannot be shown: it is missing, or not a whole picture.</span>`;
}
