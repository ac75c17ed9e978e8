// What the crab does for its owner: proposals to decide, the task in hand, the queue, standing orders and briefs.

import { get, post, send, withQuery } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { Dialog } from "../parts/dialog.js";
import { Form } from "../parts/form.js";
import { Markdown } from "../parts/markdown.js";
import { Problem, toast } from "../parts/notice.js";
import { When } from "./rhythm-forms.js";
import { OtherZone } from "./settings.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/drafts.js").Values} Values */
/** @typedef {import("./index.js").PanelProps} Props */
/**
 * @typedef {{ id: string, title: string, state: string, evidence: string[],
 *   change: { kind: "routine" | "orders" | "skill" | "task", text: string, schedule?: string } }} Proposal
 * @typedef {{ id: string, task: string, summary: string, report: string, closed: string | null, progress: [string, string][] }} Session
 */

const CHANGES = { routine: "A routine", orders: "A new standing order", skill: "A new skill for every crab", task: "A task" };
const BRIEFS = ["now", "morning", "evening", "weekly"];

/** The change is plain text, so that the owner sees every word that they would accept. @param {{ url: string, proposal: Proposal }} props @returns {View} */
function ProposalCard({ url, proposal: { id, title, state, evidence, change } }) {
  const decide = (/** @type {string} */ word) => () => post(`${url}/${id}/${word}`);
  return html`<article class="memory insight" aria-label=${id}>
    <div class="facts"><b>${title}</b><span>${id} · ${state}</span></div>
    <p class="quiet">${CHANGES[change.kind]}</p>
    ${change.schedule && state === "proposed" && html`<${When} text=${change.schedule} />`}
    <p class="verbatim">${change.text}</p>
    <details><summary>Evidence</summary><ul>${evidence.map((line) => html`<li>${line}</li>`)}</ul></details>
    ${["proposed", "deferred"].includes(state) &&
    html`<div class="choices">
      <${Action} act=${decide("dismiss")}>Dismiss<//>
      ${state === "proposed" && html`<${Action} act=${decide("defer")}>Defer<//>`}
      <${Action} class="primary" act=${decide("accept")}>Accept<//>
    </div>`}
  </article>`;
}

/** @param {Props} props @returns {View} */
function Proposals({ life }) {
  const url = `${life.url}/proposals`;
  const { value = [], error } = useLive(() => /** @type {Promise<Proposal[]>} */ (get(url)), url);
  const cards = (/** @type {Proposal[]} */ proposals) =>
    proposals.map((proposal) => html`<${ProposalCard} key=${proposal.id} url=${url} proposal=${proposal} />`);
  const decided = value.filter(({ state }) => state !== "proposed");
  if (value.length === 0) return html`<${Problem} text=${error} />`;
  // A new one goes last, so that it never slides under a click meant for another.
  return html`<section aria-label="Proposals">
    <h3>Proposals</h3>
    ${cards(value.filter(({ state }) => state === "proposed").reverse())}
    ${decided.length > 0 && html`<details><summary>Decided</summary>${cards(decided)}</details>`}
  </section>`;
}

/** @param {Props["life"]} life @param {Session} session @returns {View} */
const report = (life, { report }) => html`<${Markdown} text=${report.replace(/^(#+) /gm, "##$1 ")} crab=${life.crab.id} />`;

/** @param {{ life: Props["life"], session: Session }} props @returns {View} */
function OpenTask({ life, session }) {
  const { id, task, progress } = session;
  const url = withQuery(`${life.url}/sessions/close`, { session: id });
  const waits = life.crab.attention?.task;
  return html`<article class=${`memory ${waits ? "pending" : ""}`} aria-label="Open task">
    <div class="facts"><b>${waits ? "Waits for you" : "In hand"}</b><span>${id}</span></div>
    <p class="verbatim"><b>${task}</b></p>
    ${progress.slice(-3).map(([at, line]) => html`<p class="verbatim"><small>${moment(at)}</small> ${line}</p>`)}
    ${waits && html`<p class="quiet">It has gone as far as it can. <a href=${link(life.crab.id)}>Answer in the chat</a>, or close it.</p>`}
    <details><summary>Its whole record</summary>${report(life, session)}</details>
    <${Form}
      inline
      name=${`${life.crab.id}.lesson.${id}`}
      fields=${[{ name: "lesson", label: "A lesson to keep (optional)" }]}
      submit="Mark as done"
      send=${(/** @type {Values} */ { lesson = "" }) => post(url, { lessons: [lesson] })}
      buttons=${() => html`<${Action} act=${() => post(url, { status: "cancelled" })}>Cancel task<//>`}
    />
  </article>`;
}

/** @param {Props} props @returns {View} */
function Sessions({ life }) {
  const { value, error } = useLive(() => get(`${life.url}/sessions`), life.url);
  /** @type {{ queued: { number: number, text: string }[], sessions: Session[] }} */
  const { queued, sessions } = value ?? { queued: [], sessions: [] };
  const open = sessions.find(({ closed }) => !closed);
  return html`<section aria-label="Queue">
    <h3>Tasks</h3>
    <${Problem} text=${error} />
    <${Form}
      inline
      name=${`${life.crab.id}.task`}
      fields=${[{ name: "text", label: `A task for ${life.crab.name}`, required: true }]}
      submit="Add task"
      send=${(/** @type {Values} */ values) => post(`${life.url}/tasks`, values)}
    />
    ${open && html`<${OpenTask} key=${open.id} life=${life} session=${open} />`}
    ${queued.map(
      ({ number, text }) => html`<div class="memory facts" key=${number}>
        <b>Queued</b><span>${text}</span>
        <${Action} icon="trash" label=${`Drop task ${number}`} act=${() => send("DELETE", `${life.url}/tasks/${number}`)} />
      </div>`,
    )}
    ${sessions
      .filter(({ closed }) => closed)
      .map((session) => html`<details key=${session.id}><summary>${session.summary}</summary>${report(life, session)}</details>`)}
  </section>`;
}

/** @param {Props} props @returns {View} */
function Orders({ life }) {
  const url = `${life.url}/orders`;
  const { value, error } = useLive(() => get(url), url);
  const [editing, setEditing] = useState(false);
  return html`<section aria-label="Standing orders">
    <div class="head"><h3>Standing orders</h3>${value && html`<button onClick=${() => setEditing(true)}>Edit the orders</button>`}</div>
    <${Problem} text=${error} />
    ${value?.orders ? html`<p class="memory verbatim">${value.orders}</p>` : html`<p class="quiet">What ${life.crab.name} is to keep to in all its work.</p>`}
    ${editing &&
    html`<${Dialog} title="Standing orders" onClose=${() => setEditing(false)}>
      <${Form}
        name=${`${life.crab.id}.orders`}
        start=${{ text: value.text, old: value.text }}
        fields=${[{ name: "text", label: "OPERATOR.md", rows: 14 }]}
        send=${(/** @type {Values} */ values) => send("PUT", url, values).then(() => setEditing(false))}
      />
    <//>`}
  </section>`;
}

/** @param {Props} props @returns {View} */
function Briefs({ life, settings }) {
  const [kind, setKind] = useState("now");
  const url = `${life.url}/briefs/${kind}`;
  const { value, error } = useLive(() => get(url), url);
  const schedule = () => post(url).then((job) => toast(`The next comes at ${moment(job.next)}. It is ${job.id} in the schedule.`));
  return html`<section aria-label="Brief">
    <h3>Brief</h3>
    <div class="inline">${BRIEFS.map((name) => html`<button aria-pressed=${name === kind} onClick=${() => setKind(name)}>${name}</button>`)}</div>
    <${Problem} text=${error} />
    <p class="memory verbatim">${value?.text}</p>
    ${kind !== "now" && html`<${OtherZone} settings=${settings} /><p><${Action} act=${schedule}>Send this regularly<//></p>`}
  </section>`;
}

/** @param {Props} props @returns {View} */
export function Tasks(props) {
  return html`<div class="scroll sections">
    <${Proposals} ...${props} /><${Sessions} ...${props} /><${Orders} ...${props} /><${Briefs} ...${props} />
  </div>`;
}
