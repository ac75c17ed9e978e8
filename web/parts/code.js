import { html } from "../lib/ui.js";

/** @typedef {import("../lib/ui.js").View} View */

/** Longer code is shown without colours. */
const MAX_COLOURED = 100_000;

const KEYWORDS =
  "and|as|async|await|break|case|catch|class|const|continue|def|do|done|elif|else|enum|except|export|false|False|fi|" +
  "finally|fn|for|from|func|function|if|impl|import|in|lambda|let|match|mut|new|None|not|null|or|pub|raise|return|" +
  "struct|then|throw|true|True|try|type|use|var|while|with|yield";

/** One rough grammar serves every language; they differ in how a comment starts. @param {string} comment */
const grammar = (comment) =>
  new RegExp(
    String.raw`(${comment})|("""[^]*?(?:"""|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n]){0,200}')` +
      String.raw`|\b(\d[\d_]*\.?\d*)\b|\b(${KEYWORDS})\b`,
    "g",
  );

/** @type {[RegExp, RegExp][]} */
const GRAMMARS = [
  [/^(py|python|sh|bash|shell|rb|ruby|r|toml|ya?ml)$/, grammar("#.*")],
  [/^([cm]?js|javascript|ts|typescript|json|rs|rust|go|c|h|cpp|java|css)$/, grammar(String.raw`//.*|/\*[^]*?(?:\*/|$)`)],
];
const KINDS = ["comment", "string", "number", "keyword"];

/** @param {string} text @param {RegExp} pattern @returns {View} */
function coloured(text, pattern) {
  // Each match contributes its four groups, after the plain text before it.
  return text.split(pattern).map((part, index) => {
    return part && index % 5 ? html`<span class=${KINDS[(index % 5) - 1]}>${part}</span>` : part || null;
  });
}

/** @param {{ text: string, language?: string, numbered?: boolean }} props @returns {View} */
export function Code({ text, language = "", numbered }) {
  const pattern = text.length <= MAX_COLOURED && GRAMMARS.find(([names]) => names.test(language.toLowerCase()))?.[1];
  const lines = numbered && text.trimEnd().split("\n").map((_, index) => index + 1);
  return html`<pre class="code" tabindex="0">
    ${lines && html`<span class="lines" aria-hidden="true">${lines.join("\n")}</span>`}
    <code>${pattern ? coloured(text, pattern) : text}</code>
  </pre>`;
}
