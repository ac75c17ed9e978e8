// What the crab does by the clock: its jobs, its heartbeat, its monitors and its workflows.

import { get, post, request } from "../lib/api.js";
import { count, moment } from "../lib/format.js";
import { useLoad, useTick } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Code } from "../parts/code.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Problem, toastError, withCode } from "../parts/notice.js";
import { Form, FORMS } from "./rhythm-forms.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ tool: string, ok: boolean, error: string | null }} Call */
/** @typedef {{ due: string, started: string | null, outcome: string, missed: number, output: string, calls: Call[], action: any, job: string | null }} Run */
/** @typedef {{ id: string, schedule: string, zone: string | null, state: string, next: string | null, author: string, does: string, last: Run | null }} Job */
/** @typedef {(change: Promise<unknown>) => void} Apply */

const SHOWN_RUNS = 10;

/** @param {Run} run @returns {boolean} */
const hasFailed = ({ outcome }) => outcome === "failed" || outcome === "interrupted";

/** @param {Run} run @returns {View} */
function runView(run) {
  const calls = run.calls.map(({ tool, ok }) => (ok ? tool : `${tool} (failed)`)).join(", ");
  const facts = [moment(run.started ?? run.due), run.missed > 0 && `made up for ${count(run.missed, "missed time")}`];
  return html`<li>
    <p class="facts">
      <b class=${hasFailed(run) && "failed"}>${run.outcome === "assigned" ? "thinking" : run.outcome}</b>
      ${[...facts, calls || "no tool calls"].filter(Boolean).join(" · ")}
    </p>
    ${run.output && html`<${Code} text=${run.output} />`}
  </li>`;
}

/** @param {{ base: string, job: string, version: string }} props @returns {View} */
function History({ base, job, version }) {
  const { value, error } = useLoad(() => get(`${base}/runs`, { job, limit: SHOWN_RUNS }), job, version);
  return html`<${Problem} text=${error} /><ol class="runs">${value?.map(runView)}</ol>`;
}

/** @param {{ base: string, job: Job, apply: Apply, remove: (path: string) => void }} props @returns {View} */
function JobCard({ base, job, apply, remove }) {
  const [open, setOpen] = useState(false);
  const order = (/** @type {string} */ verb) => () => apply(post(`${base}/jobs/${job.id}/${verb}`, {}));
  const once = /^\d{4}-/.test(job.schedule);
  const when = once ? moment(job.schedule) : html`<code>${job.schedule}</code> ${job.zone}`;
  const pending = job.state === "pending";
  return html`<li class=${`timed ${job.state}`} aria-label=${job.id}>
    <div class="facts">
      <strong>${job.id}</strong>
      <span>${when}${job.next ? !once && ` · next ${moment(job.next)}` : ` · ${pending ? "waits for your yes" : job.state}`}</span>
      ${job.state === "active" && html`<${IconButton} icon="pause" label=${`Pause ${job.id}`} onClick=${order("pause")} />`}
      ${job.state === "paused" && html`<${IconButton} icon="play" label=${`Resume ${job.id}`} onClick=${order("resume")} />`}
      ${!pending && html`<${IconButton} icon="trash" label=${`Remove ${job.id}`} onClick=${() => remove(`jobs/${job.id}`)} />`}
    </div>
    <p class="does">${job.does}</p>
    ${pending
      ? html`<div class="choices">
          <button onClick=${order("refuse")}>Refuse</button><button class="primary" onClick=${order("approve")}>Approve</button>
        </div>`
      : html`<div class="sources">
          <button class="link" onClick=${order("run")}>Run now</button>
          ${job.last &&
          html`<button class=${`link ${hasFailed(job.last) ? "failed" : ""}`} aria-expanded=${open} onClick=${() => setOpen(!open)}>
            ${hasFailed(job.last) ? "The last run failed" : "History"}<${Icon} name="chevron" />
          </button>`}
        </div>`}
    ${open && html`<${History} base=${base} job=${job.id} version=${JSON.stringify(job.last)} />`}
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
export function Rhythm({ life }) {
  const base = `/api/crabs/${encodeURIComponent(life.crab.id)}`;
  const [form, setForm] = useState(/** @type {{ kind: keyof typeof FORMS, of?: any } | null} */ (null));
  const [edits, setEdits] = useState(0);
  const version = `${useTick(10_000)} ${life.changed.rhythm} ${edits}`;
  const load = () => Promise.all(["jobs", "heartbeat", "monitors", "workflows", "runs"].map((part) => get(`${base}/${part}`)));
  const { value, error } = useLoad(load, base, version);
  if (!value) return html`<${Problem} text=${error} />`;

  const [jobs, heartbeat, monitors, workflows, runs] = value;
  const reload = () => setEdits((edits) => edits + 1);
  /** @type {Apply} */
  const apply = (change) => void change.then(reload, toastError);
  /** @param {string} path */
  const remove = (path) =>
    confirm(`Remove ${path.split("/")[1]}?`) && apply(request(`${base}/${path}`, { method: "DELETE" }));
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
        <${IconButton} icon="trash" label=${`Remove ${of.name}`} onClick=${() => remove(`${kind}s/${of.name}`)} />
      </div>
      ${body}
    </li>`;
  const rank = (/** @type {Job} */ job) => ["pending", "active", "paused", "finished"].indexOf(job.state);
  const lastRun = (/** @type {string} */ name) => runs.find((/** @type {Run} */ run) => !run.job && run.action.name === name);

  return html`<div class="rhythm scroll" tabindex="0">
    ${head("Jobs", "Add a job", "job")}
    ${list([...jobs].sort((a, b) => rank(a) - rank(b)), `None yet. Add one, or ask ${life.crab.name} to remind you of something.`, (job) =>
      html`<${JobCard} key=${job.id} ...${{ base, job, apply, remove }} />`)}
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
          ${lastRun(workflow.name) && html`<ol class="runs">${runView(lastRun(workflow.name))}</ol>`}`))}
    ${form && html`<${Form} base=${base} ...${FORMS[form.kind](form.of)} onClose=${() => (setForm(null), reload())} />`}
  </div>`;
}
