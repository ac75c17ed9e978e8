// Every form. What is typed is a draft until the server has taken it, and the server's refusal is shown in place.

import { draft, setDraft, useDraft } from "../lib/drafts.js";
import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { useAction } from "./action.js";
import { Problem } from "./notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/drafts.js").Values} Values */
/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [type]
 * @property {number} [rows]
 * @property {Values} [options] labels by value
 * @property {Record<string, [title: string, text: string]>} [cards] the same, all on show
 * @property {string[]} [suggestions]
 * @property {boolean} [required]
 * @property {boolean} [disabled]
 * @property {(set: (value: string) => void) => View} [note] shown beneath it
 */
/**
 * @typedef {object} Props
 * @property {string} name of its draft
 * @property {Values} [start]
 * @property {Field[] | ((values: Values) => Field[])} fields
 * @property {(values: Values) => Promise<unknown>} send
 * @property {string} [submit]
 * @property {string} [working] what the button says meanwhile
 * @property {boolean} [inline] one line, with the labels inside the fields
 * @property {(values: Values, run: (work: () => unknown) => void) => View} [buttons] beside the main one
 * @property {View} [children] shown above the buttons
 */

/** @param {Field} field @param {string} value @param {(value: string) => void} set @param {boolean} [inline] @returns {View} */
function control({ name, label, hint, type, rows, options, cards, suggestions, required, disabled }, value, set, inline) {
  const onInput = (/** @type {{ currentTarget: HTMLInputElement }} */ event) => set(event.currentTarget.value);
  const shared = { name, value, required, disabled, onInput };
  if (cards) {
    const card = (/** @type {[string, string[]]} */ [choice, [title, text]]) =>
      html`<label><input type="radio" ...${shared} value=${choice} checked=${choice === value} /><b>${title}</b><small>${text}</small></label>`;
    return html`<fieldset class="cards"><legend class="unseen">${label}</legend>${Object.entries(cards).map(card)}</fieldset>`;
  }
  const list = suggestions && `${name}-suggestions`;
  const input = options
    ? html`<select ...${shared}>${Object.entries(options).map(([value, label]) => html`<option value=${value}>${label}</option>`)}</select>`
    : html`<${rows ? "textarea" : "input"} rows=${rows} type=${type} list=${list} autocomplete="off" placeholder=${inline ? label : hint} ...${shared} />`;
  return html`<label class=${inline ? "field" : undefined}><span class=${inline ? "unseen" : undefined}>${label}</span>${input}</label>
    ${list && html`<datalist id=${list}>${suggestions.map((text) => html`<option value=${text}></option>`)}</datalist>`}`;
}

/** @param {Props} props @returns {View} */
export function Form({ name, start, fields, send, submit = "Save", working = submit, inline, buttons, children }) {
  const typed = useDraft(name);
  const { busy, error, run } = useAction();
  const form = useRef(/** @type {HTMLElement | null} */ (null));
  // Enter sends a long form from a field that may be far from the refusal.
  useLayoutEffect(() => void (error && form.current?.querySelector(":scope > .problem")?.scrollIntoView({ block: "nearest" })), [error]);
  const values = { ...start, ...typed };
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const sent = draft(name);
    // What was typed meanwhile stays.
    run(() => send({ ...start, ...sent }).then(() => draft(name) === sent && setDraft(name, null)));
  };
  const row = (/** @type {Field} */ field) => {
    const set = (/** @type {string} */ value) => setDraft(name, { ...start, ...draft(name), [field.name]: value });
    return html`<div key=${field.name} class="row">${control(field, values[field.name] ?? "", set, inline)}${field.note?.(set)}</div>`;
  };
  const shown = typeof fields === "function" ? fields(values) : fields;
  const actions = html`<div class="choices">
    ${typed && !inline && !busy && html`<button type="button" class="link" onClick=${() => setDraft(name, null)}>Discard changes</button>`}
    ${buttons?.(values, run)}
    <button class=${inline ? "" : "primary"} aria-disabled=${busy || undefined}>${busy ? working : submit}</button>
  </div>`;
  const problem = html`<${Problem} text=${error} />`;
  return html`<form ref=${form} class=${inline ? "inline" : "stacked"} onSubmit=${onSubmit}>
    ${shown.map(row)}${inline ? [actions, problem] : [problem, children, shown.some(({ disabled }) => !disabled) && actions]}
  </form>`;
}
