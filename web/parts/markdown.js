// Markdown is read into tokens and built as elements. No part of it is ever parsed as HTML.

import { decode, link } from "../lib/route.js";
import { h, html, useMemo } from "../lib/ui.js";
import * as vendored from "../vendor/marked.js";
import { Code } from "./code.js";
import { footnotes } from "./footnotes.js";
import { Picture } from "./picture.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("marked").MarkedToken | import("./footnotes.js").Token} Token */
/** Something to show after `column` characters of a line. @typedef {{ line: number, column: number, view: View }} Aside */
/** The file that relative addresses start from. @typedef {{ crab: string, path: string, asides: Aside[] }} Place */

const { Lexer } = /** @type {typeof import("marked")} */ (/** @type {unknown} */ (vendored));

/** Longer Markdown is shown as plain text. */
const MAX_LENGTH = 300_000;

/** @type {Record<string, string>} */
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0", ndash: "–", mdash: "—" };

/** @param {string} text @returns {string} */
function unescaped(text) {
  return text.replace(/&(?:#(\d{1,6}|x[\da-f]{1,5})|([a-z]+));/gi, (entity, number, name) => {
    if (number) return String.fromCodePoint(Number(`0${number}`));
    return Object.hasOwn(ENTITIES, name) ? ENTITIES[name] : entity;
  });
}

/** Stands for an aside, by its number, while the text is read into tokens. */
const ASIDE = /\ue000(\d+)\ue001/;

/** @param {string} text @param {Aside[]} asides in the order of the text @returns {string} */
function withAsides(text, asides) {
  const lines = text.replace(/\ue000/g, "\ufffd").split(/\r\n?|\n/).map((line) => [...line]);
  asides.forEach(({ line, column }, number) => {
    const letters = lines[line - 1] ?? [];
    let end = column;
    while (/^[).,;]$/.test(letters[end] ?? "")) end++;
    // Without the space, a bare address would take it in.
    if (letters[end - 1]) letters[end - 1] += ` \ue000${number}\ue001`;
  });
  return lines.map((letters) => letters.join("")).join("\n");
}

/** @param {string} text @param {Place} place @returns {View} */
const words = (text, place) => text.split(ASIDE).map((part, at) => (at % 2 ? place.asides[Number(part)]?.view : part));

/** The file in the box that an address names, or null if it names anything else. @param {string} href @param {Place} place */
function pathInBox(href, place) {
  const address = href.split(/[?#]/, 1)[0];
  if (!address || /^([a-z][\w+.-]*:|\/\/)/i.test(address)) return null;
  const parts = address.startsWith("/") ? [] : place.path.split("/").slice(0, -1);
  for (const part of decode(address).split("/")) {
    if (part === ".." && parts.pop() === undefined) return null;
    if (!["", ".", ".."].includes(part)) parts.push(part);
  }
  return parts.join("/");
}

/** @param {string} href @param {View} label @param {Place} place @returns {View} */
function anchor(href, label, place) {
  if (/^(https?:\/\/|mailto:)/i.test(href)) {
    return html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${label}</a>`;
  }
  const path = pathInBox(href, place);
  return path ? html`<a href=${link(place.crab, "work", path)}>${label}</a>` : label;
}

/** @param {import("marked").Tokens.Table} table @param {Place} place @returns {View} */
function table({ header, rows }, place) {
  /** @param {string} tag @param {import("marked").Tokens.TableCell[]} cells */
  const row = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, { class: cell.align }, all(cell.tokens, place))));
  return html`<div class="table" tabindex="0">
    <table>
      <thead>${row("th", header)}</thead>
      <tbody>${rows.map((cells) => row("td", cells))}</tbody>
    </table>
  </div>`;
}

/** @param {string} name @returns {(event: { currentTarget: HTMLElement }) => void} */
const showNote = (name) => (event) =>
  /** @type {HTMLElement | null | undefined} */ (event.currentTarget.closest(".prose")?.querySelector(`[data-note="${CSS.escape(name)}"]`))?.focus();

/** @param {Token} token @param {Place} place @returns {View} */
function one(token, place) {
  switch (token.type) {
    case "paragraph":
      return h("p", {}, all(token.tokens, place));
    case "heading":
      // The page's own headings come first.
      return h(`h${Math.min(token.depth + 2, 6)}`, {}, all(token.tokens, place));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, {}, all(token.tokens, place));
    case "br":
    case "hr":
      return h(token.type, {});
    case "list":
      return token.ordered
        ? h("ol", { start: token.start || 1 }, all(token.items, place))
        : h("ul", {}, all(token.items, place));
    case "list_item":
      return h("li", { class: token.task ? "task" : undefined }, all(token.tokens, place));
    case "checkbox":
      return html`<input type="checkbox" disabled checked=${token.checked} aria-label="Done" />`;
    case "table":
      return table(token, place);
    case "code":
      return html`<${Code} text=${token.text} language=${token.lang} />`;
    case "codespan":
      return h("code", {}, token.text);
    case "link":
      if (/^\[\[\d+\]\]/.test(token.raw)) return h("sup", {}, anchor(token.href, token.text, place));
      return anchor(token.href, all(token.tokens, place), place);
    case "image": {
      // Loading a remote image would tell its host what the crab chose to put in the address.
      const path = pathInBox(token.href, place);
      if (!path) return anchor(token.href, `Image: ${token.text || token.href}`, place);
      return html`<${Picture} crab=${place.crab} path=${path} alt=${token.text} />`;
    }
    case "text":
      return token.tokens ? all(token.tokens, place) : words(unescaped(token.text), place);
    case "escape":
      return token.text;
    case "html":
      if (/^<br\s*\/?>$/i.test(token.raw)) return h("br", {});
      return token.block ? h("p", { class: "plain" }, words(token.raw.trim(), place)) : token.raw;
    case "footnote":
      return html`<p class="footnote" data-note=${token.name} tabindex="-1"><sup>${token.name}</sup> ${all(token.tokens, place)}</p>`;
    case "footnote_mark":
      return html`<sup><button type="button" class="link" aria-label=${`Note ${token.name}`} onClick=${showNote(token.name)}>${token.name}</button></sup>`;
    case "space":
    case "def":
      return null;
  }
}

/** @param {import("marked").Token[]} tokens @param {Place} place @returns {View} */
function all(tokens, place) {
  return tokens.map((token) => one(/** @type {Token} */ (token), place));
}

/**
 * With no `path` the text is speech rather than a file, so its line breaks are kept.
 * @param {{ text: string, crab: string, path?: string, asides?: Aside[] }} props
 * @returns {View}
 */
export function Markdown({ text, crab, path = "", asides }) {
  return useMemo(() => {
    const [marked, place] = [asides?.length ? withAsides(text, asides) : text, { crab, path, asides: asides ?? [] }];
    const plain = html`<div class="prose plain">${words(marked, place)}</div>`;
    if (text.length > MAX_LENGTH) return plain;
    try {
      return html`<div class="prose">${all(new Lexer({ gfm: true, breaks: !path, extensions: footnotes(text) }).lex(marked), place)}</div>`;
    } catch {
      // Thousands of nested quotes overflow the stack.
      return plain;
    }
  }, [text, crab, path, asides]);
}
