// Footnotes, which the Markdown reader does not know by itself.

/** @typedef {{ type: "footnote" | "footnote_mark", raw: string, name: string, tokens: import("marked").Token[] }} Token */

const NOTE = /^ {0,3}\[\^([^\]\s]{1,50})\]: *(.*(?:\n+(?: {2,}|\t)\S.*)*)/;
const MARK = /^\[\^([^\]\s]{1,50})\]/;

/** The reader's extensions for the footnotes that a text has. @param {string} text @returns {import("marked").MarkedOptions["extensions"]} */
export function footnotes(text) {
  const names = new Set(Array.from(text.matchAll(new RegExp(NOTE, "gm")), ([, name]) => name));
  if (names.size === 0) return null;
  /** @type {import("marked").TokenizerExtensionFunction} */
  function note(source) {
    const [raw, name, words] = NOTE.exec(source) ?? [];
    return raw ? { type: "footnote", raw, name, tokens: this.lexer.inline(words.replace(/\n\s+/g, " ")) } : undefined;
  }
  /** @type {import("marked").TokenizerExtensionFunction} */
  function mark(source) {
    const [raw, name] = MARK.exec(source) ?? [];
    return raw && names.has(name) ? { type: "footnote_mark", raw, name } : undefined;
  }
  // A note may follow a paragraph with no blank line between.
  const nextNote = (/** @type {string} */ source) => source.search(/\n {0,3}\[\^[^\]\s]{1,50}\]:/);
  return { renderers: {}, childTokens: {}, block: [note], inline: [mark], startBlock: [nextNote] };
}
