// What the crab does by the clock: its jobs, its heartbeat, its monitors and its workflows.

import { get, post, send } from "../lib/api.js";
import { count, moment } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { capOf } from "../lib/needs.js";
import { html, useState } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { Code } from "../parts/code.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Problem, withCode } from "../parts/notice.js";
import { FORMS, ScheduleForm } from "./rhythm-forms.js";
import { OtherZone } from "./settings.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ tool: string, ok: boolean, error: string | null }} Call */
/** @typedef {{ due: string, started: string | null, outcome: string, missed: number, output: string, calls: Call[], action: any, job: string | null }} Run */
/** @typedef {{ id: string, words: string, state: string, next: string | null, does: string, last: Run | null }} Job */
/** @typedef {import("../lib/life.js").Life} Life */

const SHOWN_RUNS = 10;

/** @param {Run} run @returns {boolean} */
const hasFailed = ({ outcome }) => outcome === "failed" || outcome === "interrupted";

/** Where a run stands that is not over, or nothing. @param {Run | null} run @param {Life} life @returns {string} */
function standing(run, { crab }) {
  if (run?.outcome === "waiting") return "waits for your yes";
  if (!run || !["queued", "running", "assigned"].includes(run.outcome)) return "";
  if (crab.paused) return "waits until you resume the crab";
  if (run.outcome !== "assigned") return run.outcome;
  return capOf(crab) ? "held by the spending cap" : crab.problem ? "waits for the model" : crab.state === "thinking" ? "under way" : "queued";
}

/** @param {Run} run @param {Life} life @returns {View} */
function runView(run, life) {
  const calls = run.calls.map(({ tool, ok }) => (ok || run.outcome === "waiting" ? tool : `${tool} (failed)`)).join(", ");
  const facts = [moment(run.started ?? run.due), run.missed > 0 && `made up for ${count(run.missed, "missed time")}`];
  return html`<li>
    <p class="facts"><b class=${hasFailed(run) && "failed"}>${standing(run, life) || run.outcome}</b>${[...facts, calls].filter(Boolean).join(" · ")}</p>
    ${run.output && html`<${Code} text=${run.output} />`}
  </li>`;
}

/** @param {{ life: Life, job: string }} props @returns {View} */
function History({ life, job }) {
  const { value, error } = useLive(() => get(`${life.url}/runs`, { job, limit: SHOWN_RUNS }), job);
  return html`<${Problem} text=${error} /><ol class="runs">${value?.map((/** @type {Run} */ run) => runView(run, life))}</ol>`;
}

/** @param {Life} life @param {string} kind @param {string} name @returns {View} */
const remover = (life, kind, name) =>
  html`<${Action} icon="trash" label=${`Remove ${name}`} act=${() => confirm(`Remove ${name}?`) && send("DELETE", `${life.url}/${kind}s/${name}`)} />`;

/** @param {{ life: Life, job: Job, onEdit: () => void }} props @returns {View} */
function JobCard({ life, job, onEdit }) {
  const [open, setOpen] = useState(false);
  const order = (/** @type {string} */ verb) => () => post(`${life.url}/jobs/${job.id}/${verb}`);
  const pending = job.state === "pending";
  const state = pending ? "waits for your yes" : standing(job.last, life) || (job.next ? `next ${moment(job.next)}` : job.state);
  return html`<li class=${`timed ${job.state}`} aria-label=${job.id}>
    <div class="facts">
      <strong>${job.id}</strong><span></span>
      ${job.state === "active" && html`<${Action} icon="pause" label=${`Pause ${job.id}`} act=${order("pause")} />`}
      ${job.state === "paused" && html`<${Action} icon="play" label=${`Resume ${job.id}`} act=${order("resume")} />`}
      <${IconButton} icon="writing" label=${`Edit ${job.id}`} onClick=${onEdit} />${!pending && remover(life, "job", job.id)}
    </div>
    <p class="quiet">${job.words} · ${state}</p>
    <p class="does">${job.does}</p>
    ${pending
      ? html`<div class="choices"><${Action} act=${order("refuse")}>Refuse<//><${Action} class="primary" act=${order("approve")}>Approve<//></div>`
      : html`<div class="sources">
          <${Action} class="link" act=${order("run")}>Run now<//>
          ${job.last &&
          html`<button class=${`link ${hasFailed(job.last) ? "failed" : ""}`} aria-expanded=${open} onClick=${() => setOpen(!open)}>
            ${hasFailed(job.last) ? "The last run failed" : "History"}<${Icon} name="chevron" />
          </button>`}
        </div>`}
    ${open && html`<${History} life=${life} job=${job.id} />`}
  </li>`;
}

/** @param {{ items: string[], every: string | null, active_hours: string | null, next: string | null, alerts: { text: string, since: string }[] }} beat */
function heartbeatView({ items, every, active_hours: hours, next, alerts }) {
  const pace = `Every ${every}, ${hours ?? "all day"}. ${next ? `Next: ${moment(next)}.` : "With nothing to check, it costs nothing."}`;
  return html`<p class="quiet">${every ? pace : withCode("It is off. The `heartbeat` setting turns it on.")}</p>
    ${items.length > 0 && html`<ul class="timed checklist">${items.map((item) => html`<li>${item}</li>`)}</ul>`}
    ${alerts.map(({ text, since }) => html`<p class="timed pending">${text} <small>since ${moment(since)}</small></p>`)}`;
}

/** @param {import("./index.js").PanelProps} props @returns {View} */
export function Rhythm({ life, settings }) {
  const base = life.url;
  const [form, setForm] = useState(/** @type {{ kind: keyof typeof FORMS, of?: any } | null} */ (null));
  const load = () => Promise.all(["jobs", "heartbeat", "monitors", "workflows", "runs"].map((part) => get(`${base}/${part}`)));
  const { value, error } = useLive(load, base);
  if (!value) return html`<${Problem} text=${error} />`;

  const [jobs, heartbeat, monitors, workflows, runs] = value;
  /** @param {string} title @param {string} label @param {keyof typeof FORMS} kind @param {unknown} [of] */
  const head = (title, label, kind, of) =>
    html`<div class="head"><h3>${title}</h3><button onClick=${() => setForm({ kind, of })}>${label}</button></div>`;
  /** @param {any[]} items @param {string} none @param {(item: any) => View} view */
  const list = (items, none, view) => (items.length ? html`<ul class="memories">${items.map(view)}</ul>` : html`<p class="quiet">${none}</p>`);
  /** @param {"monitor" | "workflow"} kind @param {any} of @param {string} facts @param {View} body */
  const card = (kind, of, facts, body) =>
    html`<li class="timed" key=${of.name} aria-label=${of.name}>
      <div class="facts">
        <strong>${of.name}</strong><span>${facts}</span>
        <${IconButton} icon="writing" label=${`Edit ${of.name}`} onClick=${() => setForm({ kind, of })} />
        ${remover(life, kind, of.name)}
      </div>
      ${body}
    </li>`;
  const rank = (/** @type {Job} */ job) => ["pending", "active", "paused", "finished"].indexOf(job.state);
  const lastRun = (/** @type {string} */ name) => runs.find((/** @type {Run} */ run) => !run.job && run.action.name === name);

  return html`<div class="rhythm scroll" tabindex="0">
    <${OtherZone} settings=${settings} />${head("Jobs", "Add a job", "job")}
    ${list([...jobs].sort((a, b) => rank(a) - rank(b)), `None yet. Add one, or ask ${life.crab.name} to remind you of something.`, (job) =>
      html`<${JobCard} key=${job.id} life=${life} job=${job} onEdit=${() => setForm({ kind: "job", of: job })} />`)}
    ${head("Heartbeat", "Edit the checklist", "heartbeat", heartbeat)} ${heartbeatView(heartbeat)}
    ${head("Monitors", "Add a monitor", "monitor")}
    ${list(monitors, "Commands whose output wakes the crab.", (monitor) =>
      card("monitor", monitor, monitor.last_heard ? `heard ${moment(monitor.last_heard)}` : "nothing heard yet",
        html`<p class="does"><code>${monitor.command}</code></p>
          ${monitor.problem ? html`<p class="does failed">${monitor.problem}</p>` : html`<p class="does quiet">${monitor.last_line}</p>`}`))}
    ${head("Workflows", "Add a workflow", "workflow")}
    ${list(workflows, "Tool calls in a row, run with no model.", (workflow) =>
      card("workflow", workflow, workflow.steps.map((/** @type {Call} */ step) => step.tool).join(", "),
        html`<p class="does">${workflow.description}</p>
          <div class="sources"><button class="link" onClick=${() => setForm({ kind: "run", of: workflow })}>Run</button></div>
          ${lastRun(workflow.name) && html`<ol class="runs">${runView(lastRun(workflow.name), life)}</ol>`}`))}
    ${form && html`<${ScheduleForm} base=${base} ...${FORMS[form.kind](form.of)} onClose=${() => setForm(null)} />`}
  </div>`;
}
