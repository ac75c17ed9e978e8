// A question on its way to a report: its sub-questions, what is being read, and what it has cost.

import { get, post } from "../lib/api.js";
import { compact, count, dollars } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { Icon } from "../parts/icon.js";
import { Problem } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/life.js").Life} Life */
/**
 * @typedef {{ old: string, new: string, url: string, was: string, now: string }} Change
 * @typedef {{ at: string, kind: string, summary: string, conclusion_changed: boolean | null, changes: Change[], before: string | null }} Revision
 * @typedef {object} Project
 * @property {string} id
 * @property {string} question
 * @property {string} title
 * @property {keyof typeof STATES} state
 * @property {string} updated
 * @property {string | null} report
 * @property {string} answer
 * @property {number} claims
 * @property {number} verified
 * @property {{ kind: string, text: string, by_owner: boolean }[]} steps
 * @property {string[]} watching
 * @property {string | null} changed
 * @property {string | null} problem
 * @property {{ line: string, questions: { ask: string, done: boolean }[], sources: number, reading?: string[],
 *   usage: { usd: number | null, input_tokens: number, output_tokens: number } } | null} progress
 * @property {Revision[]} [history]
 */

export const STATES = {
  open: "waiting its turn",
  working: "being researched",
  finished: "finished",
  outdated: "out of date",
  stopped: "stopped",
  unanswered: "nothing found",
  dropped: "dropped",
};

/** @param {Project} project @returns {boolean} */
export const isUnderWay = ({ state, steps }) => state === "working" || (state === "open" && steps.some((step) => step.by_owner));

/** @param {Project} project @returns {boolean} */
export const isHalted = ({ state }) => state === "stopped" || state === "unanswered";

/** @param {Life} life @param {Project} project @param {string} action @param {string} [text] @returns {Promise<Project>} */
export const order = (life, { id }, action, text) => post(`${life.url}/projects/${id}/${action}`, { text });

/** @param {NonNullable<Project["progress"]>} progress @returns {string} */
function spent({ sources, usage: { usd, input_tokens: input, output_tokens: output } }) {
  const cost = usd === null && input + output > 0 ? `${compact(input + output)} tokens` : `${dollars(usd ?? 0)} spent`;
  return `${count(sources, "source")} read · ${cost}`;
}

/** @param {{ life: Life, project: Project }} props @returns {View} */
export function ProjectCard({ life, project }) {
  const { state, progress, report } = project;
  const isWorking = state === "working";
  const questions = progress?.questions ?? [];
  const next = questions.find(({ done }) => !done);
  const question = (/** @type {{ ask: string, done: boolean }} */ it) =>
    html`<li data-state=${it.done ? "done" : it === next && isWorking ? "now" : "later"}>
      ${it.done ? html`<${Icon} name="check" /><span class="unseen">Done: </span>` : html`<i></i>`}<span>${it.ask}</span>
    </li>`;
  return html`<article class="project" aria-label=${`Research: ${project.question}`}>
    <div class="head">
      <div><small>${STATES[state]}</small><h3>${project.title || project.question}</h3></div>
      ${isWorking && html`<${Action} icon="stop" act=${() => post(`${life.url}/stop`)}>Stop<//>`}
      ${isHalted(project) && html`<${Action} icon="play" act=${() => order(life, project, "resume")}>Go on<//>`}
      ${(state === "open" || isHalted(project)) && !report &&
      html`<${Action} icon="trash" label="Drop this question" act=${() => order(life, project, "drop")} />`}
    </div>
    ${questions.length > 0 && html`<ol class="questions">${questions.map(question)}</ol>`}
    ${isWorking && progress?.reading?.length ? html`<ul class="being-read" aria-label="Sources being read">${progress.reading.map((name) => html`<li>${name}</li>`)}</ul>` : null}
    ${progress && html`<p class="quiet">${spent(progress)}</p>`}
    <${Problem} text=${project.problem}>
      ${project.problem?.startsWith("The budget ran out") && html`<a class="button" href=${link(life.crab.id, "settings")}>See the cap</a>`}
    <//>
    ${report && !isWorking &&
    html`<div class="head">
      <small>${project.verified} of ${count(project.claims, "claim")} verified</small>
      <a class="button primary" href=${link(life.crab.id, "library", report)}>Read the report</a>
    </div>`}
  </article>`;
}

/** @param {{ life: Life, id: string }} props @returns {View} */
export function LiveProject({ life, id }) {
  const url = `${life.url}/projects/${id}`;
  const { value, error } = useLive(() => get(url), url);
  return value ? html`<${ProjectCard} life=${life} project=${value} />` : html`<${Problem} text=${error} />`;
}
