// What the whole home has spent: today against its caps, and by day and purpose.

import { get } from "../lib/api.js";
import { calendarDay, clock, compact, count, dollars } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Problem } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ day: string, crab: string | null, purpose: string, calls: number, tokens: number, usd: number | null }} Row */
/** @typedef {"usd" | "tokens"} Unit */

const DAYS = 14;
/** @type {Record<string, string>} */
const PURPOSES = { think: "Thinking", talk: "Talking", reflect: "Reflecting", plan: "Planning", task: "Tasks", routine: "Routines", heartbeat: "Heartbeat", monitor: "Monitors", research: "Research", checking: "Checking", search: "Searches", session: "Your tasks" };
const COLOURS = ["#e5825f", "#5e93d6", "#e8b84e", "#3fa79a", "#9d80dc", "#d9669b", "#86b84a", "#9a6a44", "#5cc8e0", "#c23f3f", "#9b90a0", "#4a55b8"];
const FORMATS = { usd: dollars, tokens: compact };

/** @param {Row[]} rows @param {Unit | "calls"} field @returns {number} */
const sum = (rows, field) => rows.reduce((total, row) => total + (row[field] ?? 0), 0);

/** An unknown price is never shown as nothing. @param {Row[]} rows @returns {string} */
function cost(rows) {
  if (rows.every(({ usd }) => usd !== null)) return dollars(sum(rows, "usd"));
  return sum(rows, "usd") ? `over ${dollars(sum(rows, "usd"))}` : "unknown";
}

/** @param {Row[]} rows @param {"purpose" | "crab"} field @returns {[string, Row[]][]} */
function grouped(rows, field) {
  const names = [...new Set(rows.map((row) => row[field] ?? ""))].sort();
  return names.map((name) => [name, rows.filter((row) => (row[field] ?? "") === name)]);
}

/** @param {string} figure @param {string} rest @param {number} used @param {number | null} cap @returns {View} */
function gauge(figure, rest, used, cap) {
  return html`<div class="gauge">
    <p><b>${figure}</b> ${rest}</p>
    ${cap !== null && html`<progress value=${cap ? used : 1} max=${cap || 1} aria-label=${`${figure} ${rest}`}></progress>`}
  </div>`;
}

/** @param {{ usd: number, tokens: number, unpriced_tokens: number, calls: number, resets_at: string, caps: Record<Unit, number | null> }} today */
function todayView({ usd, tokens, unpriced_tokens: unpriced, calls, caps, resets_at }) {
  const figure = !unpriced ? dollars(usd) : usd ? `Over ${dollars(usd)}` : "Cost unknown";
  const capped = caps.usd !== null || caps.tokens !== null;
  return html`<h3>Today</h3>
    <div class="gauges">
      ${gauge(figure, caps.usd === null || (unpriced && !usd) ? "" : `of ${dollars(caps.usd)}`, usd, unpriced && !usd ? null : caps.usd)}
      ${gauge(compact(tokens), caps.tokens === null ? "tokens" : `of ${compact(caps.tokens)} tokens`, tokens, caps.tokens)}
    </div>
    <p class="quiet">
      ${count(calls, "model call")}, all crabs together. ${capped ? `The count starts again at ${clock(resets_at)}.` : "No cap is set."}
      ${unpriced > 0 && ` No price is known for ${compact(unpriced)} of these tokens.`}
    </p>`;
}

/** Each purpose on show has its own colour, whatever purposes there are. @param {Row[]} history @returns {(purpose: string) => string} */
function palette(history) {
  const purposes = grouped(history, "purpose").map(([purpose]) => purpose);
  return (purpose) => COLOURS[purposes.indexOf(purpose)] ?? `oklch(0.8 0.1 ${purposes.indexOf(purpose) * 137})`;
}

/** @param {Row[]} history @param {string} today @param {Unit} unit @returns {View} */
function chart(history, today, unit) {
  const colour = palette(history);
  const days = Array.from({ length: DAYS }, (_, index) => {
    const day = new Date(Date.parse(today) - (DAYS - 1 - index) * 86_400_000).toISOString().slice(0, 10);
    return { day, rows: history.filter((row) => row.day === day) };
  });
  const most = Math.max(...days.map(({ rows }) => sum(rows, unit)));
  const bars = days.map(({ day, rows }) => {
    const parts = grouped(rows, "purpose").map(([purpose, rows]) => ({ purpose, amount: sum(rows, unit) }));
    const words = parts.map(({ purpose, amount }) => `${PURPOSES[purpose] ?? purpose} ${FORMATS[unit](amount)}`);
    const label = `${calendarDay(day, { day: "numeric", month: "short" })}: ${words.join(", ") || "nothing"}`;
    return html`<li title=${label}>
      <div class="stack" role="img" aria-label=${label}>
        ${parts.map(({ purpose, amount }) => html`<i style=${{ background: colour(purpose), height: `${(100 * amount) / (most || 1)}%` }}></i>`)}
      </div>
      <small aria-hidden="true">${Number(day.slice(-2))}</small>
    </li>`;
  });
  return html`<small>${FORMATS[unit](most)}</small><ol class="chart">${bars}</ol>`;
}

/** @param {string} title @param {[string, Row[]][]} groups @param {(name: string) => View} label @returns {View} */
function totals(title, groups, label) {
  return html`<table class="totals">
    <thead><tr><th>${title}</th><th>Calls</th><th>Tokens</th><th>Cost</th></tr></thead>
    <tbody>
      ${groups.map(
        ([name, rows]) => html`<tr>
          <th scope="row">${label(name)}</th>
          <td>${compact(sum(rows, "calls"))}</td><td>${compact(sum(rows, "tokens"))}</td><td>${cost(rows)}</td>
        </tr>`,
      )}
    </tbody>
  </table>`;
}

/** @param {import("./index.js").PanelProps} props @returns {View} */
export function Spend({ life }) {
  const [chosen, setChosen] = useState(/** @type {Unit | null} */ (null));
  const { value, error } = useLive(() => get("/api/spend", { crab: life.crab.id, days: DAYS }), "spend");
  if (!value) return html`<${Problem} text=${error} />`;

  /** @type {Row[]} */
  const history = value.history;
  /** @type {{ name: string, usd: number, cap: number }[]} */
  const periods = value.periods;
  const priced = sum(history, "usd") > 0;
  const unit = chosen ?? (priced ? "usd" : "tokens");
  /** @param {Unit} to @param {string} label */
  const choice = (to, label) => html`<button aria-pressed=${unit === to} onClick=${() => setChosen(to)}>${label}</button>`;
  const crabs = grouped(history, "crab");
  return html`<div class="spend scroll" tabindex="0">
    ${todayView(value.today)}
    ${periods.length > 0 &&
    html`<div class="gauges">
      ${periods.map(({ name, usd, cap }) => gauge(dollars(usd), `of the ${name} ${dollars(cap)}`, usd, cap))}
    </div>`}
    <div class="head">
      <h3>The last ${DAYS} days</h3>
      ${priced && html`<div class="choices">${choice("usd", "Dollars")}${choice("tokens", "Tokens")}</div>`}
    </div>
    ${chart(history, value.day, unit)}
    ${history.length > 0 &&
    totals("Purpose", grouped(history, "purpose"), (name) => html`<i style=${{ background: palette(history)(name) }}></i>${PURPOSES[name] ?? name}`)}
    ${crabs.length > 1 && totals("Crab", crabs, (name) => name || "No crab")}
  </div>`;
}
