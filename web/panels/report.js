// A report with its contents, the state of each claim beside it, and a way from one doubtful claim to the next.

import { crabUrl, encodePath, get, post } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { Problem, toast } from "../parts/notice.js";
import { ICONS, Receipt } from "./receipt.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("./receipt.js").Citation} Citation */
/** @typedef {{ citations: Citation[], uncited: Pick<Citation, "line" | "column" | "sentence">[], claims: number, verified: number, note?: string }} Verdict */

const UNCITED = { url: "", claims: 1, fault: "it states a fact and names no source", receipt: null, passages: [], nearest: null };
/** The crab's plan and diary are no reports. */
const OWN_NOTES = /^(projects\.md$|logs\/)/;

/** Has the pages that a report cites read. @param {string} url */
export async function fetchSources(url) {
  toast("Reading its sources", { progress: NaN });
  const failures = Object.entries((await post(url)).failures);
  const [first] = failures;
  toast(first ? `${count(failures.length, "link")} could not be read. ${first.join(": ")}` : "Its sources are read.", { failed: Boolean(first) });
}

/** All that gets a badge, in the order of the text. @param {Verdict} [verdict] @returns {Citation[]} */
function marksOf(verdict) {
  if (!verdict?.citations.length) return [];
  const bare = verdict.uncited.map((sentence) => ({ ...UNCITED, ...sentence, status: /** @type {const} */ ("uncited") }));
  const cited = verdict.citations.filter(({ claims, fault }) => claims > 0 || fault);
  return [...cited, ...bare].sort((a, b) => a.line - b.line || a.column - b.column);
}

/** @param {{ verdict: Verdict, marks: Citation[], at: number, open: (at: number) => void, sources: string }} props @returns {View} */
function Tally({ verdict, marks, at, open, sources }) {
  if (!verdict.citations.length) return html`<span class="cite unsourced">unsourced</span><small>It cites nothing.</small>`;
  const where = (/** @type {(mark: Citation) => boolean} */ test) => marks.flatMap((mark, index) => (test(mark) ? [index] : []));
  const next = (/** @type {number[]} */ among) => () => open(among.find((index) => index > at) ?? among[0]);
  const counts = Object.entries(ICONS).map(([status, icon]) => {
    const these = where((mark) => mark.status === status);
    return these.length > 0 && html`<button type="button" class="cite ${status}" onClick=${next(these)}><${Icon} name=${icon} />${these.length} ${status}</button>`;
  });
  const doubtful = where(({ status }) => status !== "verified");
  const previous = () => open(doubtful.findLast((index) => index < at) ?? doubtful[doubtful.length - 1]);
  return html`<small>${verdict.verified} of ${count(verdict.claims, "claim")} verified. ${verdict.note}</small>${counts}
    ${marks.some(({ status, url }) => status === "unfetched" && url.includes("://")) &&
    html`<${Action} class="link" act=${() => fetchSources(sources)}>Read the missing sources<//>`}
    ${doubtful.length > 0 &&
    html`<span class="steps">
      <small>${doubtful.includes(at) && `${doubtful.indexOf(at) + 1} of `}${doubtful.length} doubtful</small>
      <${IconButton} icon="up" label="Previous doubtful claim" onClick=${previous} />
      <${IconButton} icon="down" label="Next doubtful claim" onClick=${next(doubtful)} />
    </span>`}`;
}

/** @param {{ headings: HTMLElement[] }} props @returns {View} */
function Contents({ headings }) {
  const go = (/** @type {HTMLElement} */ heading) => {
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
    heading.scrollIntoView();
  };
  return html`<ol>${headings.map((it) => html`<li class=${it.localName}><button class="link" onClick=${() => go(it)}>${it.textContent}</button></li>`)}</ol>`;
}

/** `children` go above the text. @param {{ crab: string, path: string, children?: View }} props @returns {View} */
export function Report({ crab, path, children }) {
  const [api, file] = [crabUrl(crab), encodePath(path)];
  const { value: document, error } = useLive(() => get(`${api}/documents/${file}`), path);
  /** @type {string | undefined} */
  const text = document?.text;
  // The verdict is of one text, so an edit takes the old badges away at once.
  const checked = useLive(async () => text && get(`${api}/citations/${file}`), text ?? "");
  const marks = useMemo(() => marksOf(checked.value), [checked.value]);
  const [at, setAt] = useState(-1);
  const [headings, setHeadings] = useState(/** @type {HTMLElement[]} */ ([]));
  const page = useRef(/** @type {HTMLElement | null} */ (null));
  const focus = (/** @type {string} */ part) => /** @type {HTMLElement | null} */ (page.current?.querySelector(part))?.focus({ preventScroll: true });
  const badge = () => /** @type {HTMLElement | null} */ (page.current?.querySelector(`[data-mark="${at}"]`));

  const asides = useMemo(() => {
    const view = (/** @type {Citation} */ { status, url, sentence }, /** @type {number} */ index) => {
      const label = `${status}: ${url.split("#:~:")[0] || sentence}`;
      return html`<button type="button" class="cite ${status}" data-mark=${index} aria-label=${label} title=${label} onClick=${() => setAt(index)}>
        <${Icon} name=${ICONS[status]} />${status !== "verified" && status}
      </button>`;
    };
    return marks.map((mark, index) => ({ line: mark.line, column: mark.column, view: view(mark, index) }));
  }, [marks]);
  useLayoutEffect(() => setAt(-1), [text]);
  useLayoutEffect(() => setHeadings([.../** @type {NodeListOf<HTMLElement>} */ (page.current?.querySelectorAll(".text > .prose > :is(h4, h5)") ?? [])]), [text, asides]);
  // Marking the open claim by hand spares building the whole text again.
  useLayoutEffect(() => {
    const open = badge();
    open?.setAttribute("aria-current", "true");
    return () => open?.removeAttribute("aria-current");
  }, [at, asides]);
  useLayoutEffect(() => {
    badge()?.scrollIntoView({ block: "nearest" });
    // From a badge, the receipt is beyond every other link of the text.
    if (badge()?.matches(":focus")) focus(".receipt");
  }, [at]);
  // The link that led here has gone, and the keys should scroll the text.
  useLayoutEffect(() => void (window.document.activeElement?.localName === "body" && focus(".text")), [text === undefined]);

  if (text === undefined) return html`<div class="scroll"><${Problem} text=${error} /></div>`;
  const close = () => {
    badge()?.focus();
    setAt(-1);
  };
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => event.key === "Escape" && close();
  const isShown = !OWN_NOTES.test(path) || marks.length > 0;
  const tally = checked.value
    ? html`<${Tally} verdict=${checked.value} marks=${marks} at=${at} open=${setAt} sources=${`${api}/sources/${file}`} />`
    : html`<small>${checked.error ? `Its claims were not checked. ${checked.error}` : text ? "Checking its claims…" : "This file is empty."}</small>`;
  const contents = headings.length > 1 && html`<${Contents} headings=${headings} />`;
  return html`<div class="report" ref=${page} onKeyDown=${onKeyDown}>
    ${isShown && html`<div class="tally" role="group" aria-label="Citations">${tally}</div>`}
    <div class="columns">
      ${marks[at] && html`<${Receipt} key=${at} api=${api} citation=${marks[at]} onClose=${close} />`}
      ${contents && html`<nav class="contents scroll" aria-label="Contents"><h3>Contents</h3>${contents}</nav>`}
      <div class="text scroll" tabindex="0">
        ${children}${contents && html`<details class="contents"><summary>Contents</summary>${contents}</details>`}
        <${Markdown} text=${text} crab=${crab} path=${path} asides=${asides} />
      </div>
    </div>
  </div>`;
}
