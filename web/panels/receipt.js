// What stands behind one citation: the stored passage, beside the sentence that rests on it.

import { get, messageOf } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Problem } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ before: string, text: string, after: string }} Passage */
/**
 * @typedef {object} Citation
 * @property {string} url
 * @property {keyof typeof ICONS} status
 * @property {number} line
 * @property {number} column
 * @property {string} sentence
 * @property {number} claims
 * @property {string | null} fault
 * @property {string} [unreachable]
 * @property {{ source: string, at: string, hash: string } | null} receipt
 * @property {Passage[]} passages
 * @property {Passage | null} nearest
 */

export const ICONS = { verified: "check", misquoted: "warning", unfetched: "close", unconfirmed: "searching", outdated: "calendar", uncited: "writing" };

/** Sources are stored as Markdown, whose heading marks and blank lines only push the passage out of sight. @param {string} text @returns {string} */
const context = (text) => text.replace(/^#{1,6} /gm, "").replace(/\n{2,}/g, "\n");

/** @param {Passage} passage @returns {View} */
const excerpt = ({ before, text, after }) => html`<blockquote class="passage">${context(before)}<mark>${text}</mark>${context(after)}</blockquote>`;

/** @param {{ url: string }} props @returns {View} */
export function StoredText({ url }) {
  const { value, error } = useLoad(() => get(url), url);
  return value ? html`<div class="passage plain">${value.text}</div>` : html`<${Problem} text=${error} />`;
}

/** @param {{ api: string, citation: Citation, onClose: () => void }} props @returns {View} */
export function Receipt({ api, citation, onClose }) {
  const { url, status, sentence, fault, unreachable, receipt, passages, nearest } = citation;
  const [whole, setWhole] = useState(false);
  const source = receipt?.source ?? url;
  return html`<aside class="receipt scroll" aria-label="Receipt" tabindex="0">
    <div class="head">
      <span class="cite ${status}"><${Icon} name=${ICONS[status]} />${status}</span>
      <${IconButton} icon="close" label="Close the receipt" onClick=${onClose} />
    </div>
    ${fault && html`<p aria-live="polite">${messageOf(fault)}.</p>`}
    ${passages.length > 0 && html`<h3>The source ${status === "outdated" ? "said" : "says"}</h3>${passages.map(excerpt)}`}
    ${nearest && html`<h3>The nearest passage</h3>${excerpt(nearest)}`}
    ${sentence && html`<h3>The report says</h3><p>${sentence}</p>`}
    ${url && html`<h3>Source</h3><p>${/^https?:\/\//i.test(url) ? html`<a href=${url} target="_blank" rel="noopener noreferrer">${source}</a>` : source}</p>`}
    ${unreachable && html`<p class="quiet">It cannot be read now: ${unreachable}</p>`}
    ${receipt &&
    html`<p class="quiet">Kept ${moment(receipt.at)} · SHA-256 <code>${receipt.hash}</code></p>
      ${whole
        ? html`<${StoredText} url=${`${api}/receipts/${receipt.hash}`} />`
        : html`<button type="button" onClick=${() => setWhole(true)}>Show the whole stored text</button>`}`}
  </aside>`;
}
