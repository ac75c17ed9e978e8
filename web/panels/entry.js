// How each kind of journal entry looks. A new kind is one more view here; one with none shows its text, if any.

import { describeCall } from "../lib/calls.js";
import { clock, count, moment } from "../lib/format.js";
import { capOf } from "../lib/needs.js";
import { link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Change } from "../parts/change.js";
import { Code } from "../parts/code.js";
import { Icon } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { withCode } from "../parts/notice.js";
import { Portrait } from "../parts/portrait.js";

/** @typedef {import("../lib/ui.js").View} View */
/**
 * @typedef {object} Props
 * @property {import("../lib/life.js").Entry} entry
 * @property {import("../lib/life.js").Entry} [result]
 * @property {boolean} [wrote] the call changed the file that it names
 * @property {import("../lib/life.js").Crab} crab
 * @property {(id: number) => void} onPrompt
 */

/** @type {Record<string, string>} */
const TRIGGERS = { file: "a new file", message: "a message", wake: "waking up", focus: "focus mode", project: "research" };
/** @type {Record<string, string>} */
const APPROVALS = { pending: "asks for your yes", approved: "is approved", refused: "is refused", expired: "got no answer in time" };

/** @param {Props} props @returns {View} */
const words = ({ entry, crab }) => html`<${Markdown} text=${entry.text} crab=${crab.id} />`;

/** @param {View} text @returns {View} */
const note = (text) => html`<p class="note">${text}</p>`;

/** @param {Props} props @returns {View} */
const promptButton = ({ entry, onPrompt }) =>
  entry.prompt != null && html`<button class="link" onClick=${() => onPrompt(entry.prompt)}>Prompt</button>`;

/** @param {Props} props @param {string} label @returns {View} */
const fileLink = ({ entry, crab }, label) =>
  html`<a class="file" href=${link(crab.id, "work", entry.path)}>
    <${Icon} name="file" /><small>${label}</small><span>${entry.path}</span>
  </a>`;

/** Its body is built only when it is opened. @param {Props} props @returns {View} */
function ToolCall({ entry, result }) {
  const [open, setOpen] = useState(false);
  const { doing, done, subject } = describeCall(entry);
  const failed = result && !result.ok;
  const shown = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return html`<details onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}>
    <summary>
      <${Icon} name=${entry.activity} /><b>${result?.ok ? done : doing}</b> <span>${subject}</span>
      ${failed && html`<em>${result.output.startsWith("Error: not run") ? "not run" : "failed"}</em>`}<${Icon} name="chevron" />
    </summary>
    ${open &&
    html`<dl>
      ${Object.entries(entry.arguments ?? {}).map(
        ([name, value]) => html`<dt>${name}</dt><dd><${Code} text=${shown(value)} /></dd>`,
      )}
      <dt>result of ${entry.name}</dt>
      <dd><${Code} text=${result ? result.output || "(no output)" : "(none yet)"} /></dd>
    </dl>`}
  </details>`;
}

/** @type {Record<string, (props: Props) => View>} */
const VIEWS = {
  hatched: ({ entry, crab }) => html`<${Portrait} genome=${crab.genome} />${note(`${entry.name} hatched.`)}`,
  cycle_start: ({ entry }) =>
    html`<time datetime=${entry.at}>${clock(entry.at)}</time> ${TRIGGERS[entry.trigger] ?? (entry.trigger === "assignment" ? entry.mood : entry.mood && `${entry.mood} mood`)}`,
  thought: (props) =>
    html`${words(props)}
      <div class="sources">
        ${props.entry.memory && html`<a href=${link(props.crab.id, "mind", props.entry.memory)}>Memory</a>`}
        ${promptButton(props)}
      </div>`,
  tool_call: (props) => {
    const path = props.wrote && props.entry.arguments.path;
    return html`<${ToolCall} ...${props} />
      ${path && html`<a href=${link(props.crab.id, "work", path)} aria-label=${`Open ${path}`}>Open</a>`}`;
  },
  message: ({ entry }) =>
    html`<p class="bubble" title=${moment(entry.at)}>${entry.from && entry.from !== "owner" ? html`<b>${entry.from}: </b>` : html`<span class="unseen">You: </span>`}${entry.text}</p>`,
  said: (props) =>
    html`<${Portrait} genome=${props.crab.genome} />
      <div class="bubble" title=${moment(props.entry.at)}>
        <span class="unseen">${props.crab.name}: </span>${words(props)}
      </div>`,
  wrote: (props) => fileLink(props, "Saved"),
  changed: (props) => html`<${Change} ...${props} />`,
  file_dropped: (props) => fileLink(props, "From you"),
  reflection: (props) =>
    html`<h3><${Icon} name="spark" />${props.entry.depth > 1 ? "Deeper reflection" : "Reflection"}</h3>
      ${words(props)}
      <div class="sources">
        <a href=${link(props.crab.id, "mind", props.entry.memory)}>
          From ${count(props.entry.sources.length, "memory", "memories")}
        </a>
        ${promptButton(props)}
      </div>`,
  plan: (props) =>
    html`<h3><${Icon} name="plan" />Plan</h3>
      ${props.entry.focus && html`<p class="aim">${props.entry.focus}</p>`}${words(props)}
      <div class="sources">
        <a href=${link(props.crab.id, "work", "projects.md")}>Read the plan</a>${promptButton(props)}
      </div>`,
  resting: ({ entry }) => note(`Resting${entry.until ? ` until ${moment(entry.until)}` : ""}: ${capOf({ resting: entry })?.why ?? entry.reason}`),
  job_end: ({ entry, crab }) =>
    note(html`<a href=${link(crab.id, "rhythm")}>${entry.job ?? "A run by hand"}</a> ${entry.ok ? "ran" : entry.output.includes("waits for the owner's yes") ? "asked for your yes" : "failed"} at ${clock(entry.at)}.`),
  approval: ({ entry }) => note(`${entry.id} ${APPROVALS[entry.state]}.`),
  focus: ({ entry }) => note(entry.on ? "Focus is on: it works only on what you give it." : "Focus is off."),
  pause: ({ entry }) => note(entry.on ? "You paused it." : "You let it carry on."),
  error: ({ entry }) => html`<${Icon} name="warning" /><p>${withCode(entry.text)}</p>`,
};

/** @param {Props["entry"]} entry @param {Props["result"]} result @returns {boolean} */
export function isShown(entry, result) {
  // Research has a card, which tells its progress.
  if (entry.type === "progress" || (entry.id === "by_code" && entry.name === "research")) return false;
  // What the crab says has a bubble of its own.
  if (entry.type === "tool_call") return entry.activity !== "talking" || result?.ok === false;
  return entry.type in VIEWS || typeof entry.text === "string";
}

/** @param {Props} props @returns {View} */
export function Entry(props) {
  return VIEWS[props.entry.type]?.(props) ?? note(withCode(props.entry.text));
}
