// A Markdown file with the state of each citation beside it, and the stored passage a click away.

import { encodePath, get } from "../lib/api.js";
import { count, moment } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html, useMemo, useState } from "../lib/ui.js";
import { Dialog } from "../parts/dialog.js";
import { Icon } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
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
 * @property {{ source: string, at: string, hash: string } | null} receipt
 * @property {Passage[]} passages
 * @property {Passage | null} nearest
 */

/** @typedef {{ citations: Citation[], uncited: Pick<Citation, "line" | "column" | "sentence">[], claims: number, verified: number, note?: string }} Verdict */

const ICONS = { verified: "check", misquoted: "warning", unfetched: "close", unconfirmed: "searching", outdated: "calendar", uncited: "writing" };
const UNCITED = { url: "", claims: 1, fault: "it states a fact and names no source", receipt: null, passages: [], nearest: null };
/** The crab's plan and diary are no reports. */
const OWN_NOTES = /^(projects\.md$|logs\/)/;

/** @param {Citation} citation @returns {string} */
function finding({ fault }) {
  return fault ? `${fault[0].toUpperCase()}${fault.slice(1)}.` : "The source says this.";
}

/** All that gets a badge, in the order of the text. @param {Verdict} verdict @returns {Citation[]} */
function marks({ citations, uncited }) {
  const bare = uncited.map((sentence) => ({ ...UNCITED, ...sentence, status: /** @type {const} */ ("uncited") }));
  const cited = citations.filter(({ claims, fault }) => claims > 0 || fault);
  return citations.length ? [...cited, ...bare].sort((a, b) => a.line - b.line || a.column - b.column) : [];
}

/** @param {Passage} passage @returns {View} */
const excerpt = ({ before, text, after }) => html`<blockquote class="passage">${before}<mark>${text}</mark>${after}</blockquote>`;

/** @param {{ url: string }} props @returns {View} */
function StoredText({ url }) {
  const { value, error } = useLoad(() => get(url), url);
  return value ? html`<div class="passage plain">${value.text}</div>` : html`<${Problem} text=${error} />`;
}

/** @param {{ api: string, citation: Citation, onClose: () => void }} props @returns {View} */
function Receipt({ api, citation, onClose }) {
  const { url, status, sentence, receipt, passages, nearest } = citation;
  const [whole, setWhole] = useState(false);
  return html`<${Dialog} title="Receipt" wide onClose=${onClose}>
    <div class="receipt">
      <p><span class="cite ${status}"><${Icon} name=${ICONS[status]} />${status}</span> ${finding(citation)}</p>
      ${sentence && html`<h3>The report says</h3><p>${sentence}</p>`}
      ${passages.length > 0 && html`<h3>The source ${status === "outdated" ? "said" : "says"}</h3>${passages.map(excerpt)}`}
      ${nearest && html`<h3>The nearest passage</h3>${excerpt(nearest)}`}
      ${url && html`<h3>Source</h3><p>${receipt?.source ?? url}</p>`}
      ${receipt &&
      html`<p class="quiet">Kept ${moment(receipt.at)} · SHA-256 <code>${receipt.hash}</code></p>
        ${whole
          ? html`<${StoredText} url=${`${api}/receipts/${receipt.hash}`} />`
          : html`<button type="button" onClick=${() => setWhole(true)}>Show the whole stored text</button>`}`}
    </div>
  <//>`;
}

/** @param {Verdict} verdict @param {(citation: Citation) => void} open @returns {View} */
function tally(verdict, open) {
  if (!verdict.citations.length) return html`<span class="cite unsourced">unsourced</span><small>It cites nothing.</small>`;
  const citations = marks(verdict);
  const counts = Object.entries(ICONS).map(([status, icon]) => {
    const these = citations.filter((citation) => citation.status === status);
    return these.length > 0 && html`<button type="button" class="cite ${status}" onClick=${() => open(these[0])}>
      <${Icon} name=${icon} />${these.length} ${status}
    </button>`;
  });
  return html`${counts}<small>${verdict.verified} of ${count(verdict.claims, "claim")} verified. ${verdict.note}</small>`;
}

/** @param {{ crab: string, path: string, text: string }} props @returns {View} */
export function Report({ crab, path, text }) {
  const api = `/api/crabs/${encodeURIComponent(crab)}`;
  const check = async () => ({ text, ...(await get(`${api}/citations/${encodePath(path)}`)) });
  const { value, error } = useLoad(check, path, text);
  const [opened, open] = useState(/** @type {Citation | null} */ (null));
  /** @type {Verdict | undefined} */
  const verdict = value?.text === text ? value : undefined;
  const asides = useMemo(() => {
    const badge = (/** @type {Citation} */ citation) => {
      const [status, label] = [citation.status, `${citation.status}: ${citation.url || citation.sentence}`];
      return html`<button type="button" class="cite ${status}" aria-label=${label} title=${label} onClick=${() => open(citation)}>
        <${Icon} name=${ICONS[status]} />${status !== "verified" && status}
      </button>`;
    };
    return verdict && marks(verdict).map((citation) => ({ line: citation.line, column: citation.column, view: badge(citation) }));
  }, [verdict]);
  const isShown = verdict && (verdict.citations.length > 0 || !OWN_NOTES.test(path));
  return html`<div class="tally" role="group" aria-label="Citations">
      ${isShown && tally(verdict, open)}${error && html`<small>Its citations were not checked. ${error}</small>`}
    </div>
    <${Markdown} text=${text} crab=${crab} path=${path} asides=${asides} />
    ${opened && html`<${Receipt} api=${api} citation=${opened} onClose=${() => open(null)} />`}`;
}
