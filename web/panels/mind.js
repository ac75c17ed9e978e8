// The crab's memories: the newest, a search, or one with its sources.

import { get, send } from "../lib/api.js";
import { count, moment } from "../lib/format.js";
import { useLive, useLoad, useSettled } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { Dialog } from "../parts/dialog.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { Empty, Problem, toast } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/life.js").Life} Life */
/**
 * @typedef {{ id: string, content: string, kind: string, source: string, importance: number, timestamp: string,
 *   depth: number, sources: string[] }} Memory
 * @typedef {{ life: Life, forgotten: string[], onForget: (memory: Memory) => void }} Shared
 */

const PAGE = 30;
const MOST = 300;

/** @param {Life} life @param {string} id @returns {string} */
const urlOf = (life, id) => `${life.url}/memories/${encodeURIComponent(id)}`;

/** @param {Shared & { memory: Memory }} props @returns {View} */
function Sources({ memory, ...shared }) {
  const { value, error } = useLoad(() => get(urlOf(shared.life, memory.id)), memory.id, shared.life.crab.erasures);
  if (!value) return html`<${Problem} text=${error} />`;
  const gone = value.memory.sources.length - value.sources.length;
  return html`<${List} memories=${value.sources} ...${shared} />
    ${gone > 0 && html`<p class="quiet">${count(gone, "source has", "sources have")} been forgotten.</p>`}`;
}

/** What would go with a memory. @param {{ life: Life, id: string }} props @returns {View} */
function Traces({ life, id }) {
  const { value, error } = useLoad(() => get(`${urlOf(life, id)}/traces`), id);
  if (!value) return error ? html`<${Problem} text=${error} />` : html`<p class="quiet">Looking for what quotes it…</p>`;
  const { records, undo_copies: files, receipts } = value;
  return html`<p class="quiet">Its words are blanked in ${count(records, "record")} of the journal and the prompts.</p>
    ${files.length > 0 && html`<p>Changes to these files can then not be taken back: ${files.join(", ")}</p>`}
    ${receipts.length > 0 && html`<p>The receipts of these sources hold it, and go too: ${receipts.join(", ")}</p>`}`;
}

/** @param {Shared & { memory: Memory, unfolded?: boolean }} props @returns {View} */
function Card({ memory, unfolded = false, ...shared }) {
  const [open, setOpen] = useState(unfolded);
  const { kind, source, importance, timestamp, content, sources, depth } = memory;
  return html`<li>
    <article class=${`memory ${depth ? "insight" : ""}`}>
      <div class="facts">
        <b>${source === "owner" ? "From you" : kind}</b>
        <span>${moment(timestamp)} · importance ${importance}${depth > 1 && ` · depth ${depth}`}</span>
        <${IconButton} icon="trash" label="Forget" onClick=${() => shared.onForget(memory)} />
      </div>
      <${Markdown} text=${content} crab=${shared.life.crab.id} />
      ${sources.length > 0 &&
      html`<button class="link" aria-expanded=${open} onClick=${() => setOpen(!open)}>
        <${Icon} name="chevron" />${count(sources.length, "source")}
      </button>`}
    </article>
    ${open && sources.length > 0 && html`<div class="roots"><${Sources} memory=${memory} ...${shared} /></div>`}
  </li>`;
}

/** @param {Shared & { memories: Memory[], unfolded?: boolean }} props @returns {View} */
function List({ memories, ...rest }) {
  const kept = memories.filter(({ id }) => !rest.forgotten.includes(id));
  return html`<ul class="memories">${kept.map((memory) => html`<${Card} key=${memory.id} memory=${memory} ...${rest} />`)}</ul>`;
}

/** @param {Shared & { id: string }} props @returns {View} */
function One({ id, ...shared }) {
  const { value, error } = useLoad(() => get(urlOf(shared.life, id)), id, shared.life.crab.erasures);
  return html`<div class="bar">
      <a class="round" href=${link(shared.life.crab.id, "mind")} aria-label="All memories"><${Icon} name="back" /></a>
      <div><b>One memory</b><small>${id}</small></div>
    </div>
    <div class="scroll">
      <${Problem} text=${error} />${value && html`<${List} memories=${[value.memory]} unfolded ...${shared} />`}
    </div>`;
}

/** @param {Shared} shared @returns {View} */
function Search(shared) {
  const { life } = shared;
  const [typed, setTyped] = useState("");
  const [limit, setLimit] = useState(PAGE);
  const q = useSettled(typed.trim(), 200);
  // Results hold still while they are read; only the list of the newest follows the crab.
  const total = useLive(() => get(`${life.url}/memories`, { limit: 1 }), life.url).value?.total;
  const version = [q, limit, life.crab.erasures, q || total].join(" ");
  const { value, error } = useLoad(() => get(`${life.url}/memories`, { q, limit }), "memories", version);
  const onInput = (/** @type {{ currentTarget: HTMLInputElement }} */ event) => setTyped(event.currentTarget.value);
  return html`<div class="bar">
      <label class="field">
        <${Icon} name="searching" />
        <input type="search" aria-label="Search memories" placeholder="Search memories" onInput=${onInput} />
      </label>
    </div>
    <div class="scroll">
      <${Problem} text=${error} />
      ${value?.memories.length === 0 &&
      html`<${Empty} icon="remembering">${q ? "Nothing it remembers matches that." : "It has no memories yet."}<//>`}
      ${value && html`<${List} memories=${value.memories} ...${shared} />`}
      ${value?.memories.length >= limit &&
      limit < MOST &&
      html`<p class="more"><button onClick=${() => setLimit(limit + PAGE)}>More</button></p>`}
    </div>`;
}

/** @param {import("./index.js").PanelProps} props @returns {View} */
export function Mind({ life, item }) {
  const [doomed, setDoomed] = useState(/** @type {Memory | null} */ (null));
  const [forgotten, setForgotten] = useState(/** @type {string[]} */ ([]));
  const forget = async (/** @type {string} */ id) => {
    await send("DELETE", urlOf(life, id)).finally(() => setDoomed(null));
    setForgotten((forgotten) => [...forgotten, id]);
    toast(`${life.crab.name} has forgotten it.`);
    if (id === item) location.hash = link(life.crab.id, "mind");
  };
  const shared = { life, forgotten, onForget: setDoomed };
  return html`${item ? html`<${One} id=${item} ...${shared} />` : html`<${Search} ...${shared} />`}
  ${doomed &&
  html`<${Dialog} title="Forget this memory?" onClose=${() => setDoomed(null)}>
    <blockquote class="doomed">${doomed.content}</blockquote>
    <p class="quiet">It leaves ${life.crab.name}'s memory for good. Files in its box stay as they are.</p>
    <${Traces} life=${life} id=${doomed.id} />
    <div class="choices">
      <button autofocus onClick=${() => setDoomed(null)}>Keep it</button>
      <${Action} class="primary" act=${() => forget(doomed.id)}>Forget it<//>
    </div>
  <//>`}`;
}
