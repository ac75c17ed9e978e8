// The forms of the schedule.

import { get, post, send, withQuery } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLoad, useSettled } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Code } from "../parts/code.js";
import { Dialog } from "../parts/dialog.js";
import { Form } from "../parts/form.js";
import { toast, withCode } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/drafts.js").Values} Values */
/** @typedef {{ schedule: string, words: string, recurs: boolean, next: string[] }} Reading */
/**
 * @typedef {object} Plan
 * @property {string} title
 * @property {Values} start
 * @property {(values: Values) => import("../parts/form.js").Field[]} fields
 * @property {(base: string, values: Values) => Promise<unknown>} save
 * @property {(values: Values) => object} [action] what a dry run tries
 * @property {string} [submit]
 */

const KINDS = { remind: "Remind me", prompt: "Work on a prompt", skill: "Follow a skill", tool: "Call a tool", workflow: "Run a workflow", claude: "Ask Claude Code" };
/** @type {Values} */
const TELL = { "": "Keep it in the history", yes: "Tell me" };
const WORDED = ["remind", "prompt", "claude"];
const EXAMPLE = { name: "double", description: "Doubles a sum", steps: [{ tool: "math", args: "({args}) * 2" }] };

/** Says back what a time means, and asks if it could mean several. @param {{ text: string, choose?: (schedule: string) => void }} props @returns {View} */
export function When({ text, choose }) {
  const settled = useSettled(text.trim(), 300);
  const { value, error } = useLoad(async () => settled && get("/api/times", { text: settled }), settled);
  /** @type {Reading[]} */
  const readings = value?.readings ?? [];
  const [{ words = "", recurs = false, next = [] } = {}] = readings;
  return html`<div class="when quiet" aria-live="polite">
    ${readings.length > 1
      ? ["Which do you mean?", readings.map(({ schedule, words }) => html`<button type="button" onClick=${() => choose?.(schedule)}>${words}</button>`)]
      : error ? html`<span>${withCode(error)}</span>` : `${words}${recurs && next[0] ? `; next ${moment(next[0])}` : ""}`}
  </div>`;
}

/** @param {Values} values @returns {object} */
function actionOf({ type, text, name, args = "" }) {
  if (WORDED.includes(type)) return { type, text };
  return type === "tool" ? { type, tool: name, args } : { type, name, args };
}

/** The words for an intricate cron line cannot be read back, so that one is edited as it is. @param {{ words: string, schedule: string }} job @returns {string} */
const timeOf = ({ words, schedule }) => (words.startsWith("at ") ? schedule : words);

/** @param {any} job @returns {Values} */
function valuesOf(job) {
  const { tell, action: { type, text = "", tool, name = tool ?? "", args = "" } } = job;
  return { schedule: timeOf(job), tell: tell ? "yes" : "", type, text, name, args: typeof args === "string" ? args : JSON.stringify(args ?? {}) };
}

/** @satisfies {Record<string, (of: any) => Plan>} */
export const FORMS = {
  job: (job) => ({
    title: job ? `Edit ${job.id}` : "Add a job",
    start: job ? valuesOf(job) : { type: "remind", schedule: "" },
    fields: ({ type, schedule }) => [
      {
        name: "schedule",
        label: "When",
        hint: "every weekday at 7:30am, friday 9am, in half an hour",
        required: true,
        note: (set) => html`<${When} text=${schedule === job?.words ? "" : schedule} choose=${set} />`,
      },
      { name: "type", label: "What", options: { [type]: type, ...KINDS } },
      ...(WORDED.includes(type)
        ? [{ name: "text", label: type === "remind" ? "Of what" : "Prompt", rows: 3, required: true }]
        : [
            { name: "name", label: `Which ${type}`, required: true },
            { name: "args", label: "Arguments", hint: type === "tool" ? "JSON, or its main argument" : "Words" },
          ]),
      ...(type === "tool" || type === "workflow"
        ? [{ name: "tell", label: "Its output", options: TELL }]
        : []),
      ...(job ? [] : [{ name: "id", label: "Name", hint: "Optional" }]),
    ],
    save: (base, values) => {
      const { schedule, id, tell } = values;
      if (!job) return post(`${base}/jobs`, { schedule, id: id || null, tell: Boolean(tell), action: actionOf(values) });
      const isSameAction = JSON.stringify(actionOf(values)) === JSON.stringify(actionOf(valuesOf(job)));
      // A time that is typed anew is in the owner's zone, as the form said it back.
      const changes = { ...(schedule !== timeOf(job) && { schedule, zone: "" }), ...(!isSameAction && { action: actionOf(values) }) };
      return send("PATCH", `${base}/jobs/${job.id}`, { ...changes, tell: Boolean(tell) });
    },
    action: actionOf,
  }),
  heartbeat: ({ text }) => ({
    title: "The heartbeat's checklist",
    start: { text },
    fields: () => [{ name: "text", label: "HEARTBEAT.md: one list item for each thing to check", rows: 12 }],
    save: (base, values) => post(`${base}/heartbeat`, values),
  }),
  monitor: (monitor) => ({
    title: monitor ? `Edit the monitor ${monitor.name}` : "Add a monitor",
    start: monitor ?? { every: "5m" },
    fields: () => [
      { name: "name", label: "Name", required: true },
      { name: "command", label: "Command", hint: "tail -F .build.log | grep --line-buffered ERROR", rows: 2, required: true },
      { name: "every", label: "When it ends, start it again after" },
      { name: "prompt", label: "What to do about its output", hint: "Optional", rows: 2 },
    ],
    save: async (base, { name, command, every, prompt }) => {
      const body = { name, command, every: every || null, prompt };
      let { trial } = await post(withQuery(`${base}/monitors`, { replaces: monitor?.name ?? "" }), body);
      if (trial.needs.length > 0 && confirm(`${name} needs to reach ${trial.needs.join(", ")}. Let all this crab's commands reach that?`)) {
        ({ trial } = await post(withQuery(`${base}/monitors`, { replaces: name, allow: true }), body));
      }
      if (!trial.ok) toast(`${name} is saved, but failed when it was tried. ${trial.advice ?? trial.output}`, { failed: true });
    },
  }),
  workflow: (workflow) => ({
    title: workflow ? `Edit the workflow ${workflow.name}` : "Add a workflow",
    start: { json: JSON.stringify(workflow ?? EXAMPLE, (key, value) => (key === "author" ? undefined : (value ?? undefined)), 2) },
    fields: () => [{ name: "json", label: "JSON: {args}, {0}, {1} and {result} are filled in", rows: 14, required: true }],
    save: (base, { json }) => post(withQuery(`${base}/workflows`, { replaces: workflow?.name ?? "" }), JSON.parse(json)),
  }),
  run: ({ name }) => ({
    title: `Run ${name}`,
    submit: "Run",
    start: { type: "workflow", name },
    fields: () => [{ name: "args", label: "Arguments" }],
    save: (base, values) => post(`${base}/runs`, actionOf(values)),
    action: actionOf,
  }),
};

/** @param {Plan & { base: string, onClose: () => void }} props @returns {View} */
export function ScheduleForm({ base, title, save, action, onClose, ...form }) {
  const [rehearsed, setRehearsed] = useState("");
  const rehearse = async (/** @type {Values} */ values) => {
    setRehearsed("");
    const { ok, output } = await post(`${base}/runs?dry_run=true`, action?.(values));
    if (!ok) throw new Error(output);
    setRehearsed(output || "(no output)");
  };
  /** @type {import("../parts/form.js").Props["buttons"]} */
  const buttons = (values, run) => action && html`<button type="button" onClick=${() => run(() => rehearse(values))}>Dry run</button>`;
  return html`<${Dialog} title=${title} onClose=${onClose}>
    <${Form} name=${`${base} ${title}`} send=${(/** @type {Values} */ values) => save(base, values).then(onClose)} buttons=${buttons} ...${form}>
      ${rehearsed && html`<${Code} text=${rehearsed} />`}
    <//>
  <//>`;
}
