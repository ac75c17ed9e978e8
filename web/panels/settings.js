// The settings that people change: the model and its key, the caps, search and the time zone. They hold for every crab.

import { send } from "../lib/api.js";
import { BROWSER_ZONE, compact, count, dollars, isAbroad } from "../lib/format.js";
import { html, useState } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { Form } from "../parts/form.js";
import { Problem, toast } from "../parts/notice.js";
import { Downloads } from "../parts/trouble.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/drafts.js").Values} Values */
/** @typedef {import("../parts/form.js").Field} Field */
/** @typedef {Pick<import("./index.js").PanelProps, "settings" | "model">} Props */

const VENDORS = { openai: "OpenAI", anthropic: "Anthropic", gemini: "Google Gemini", openrouter: "OpenRouter" };
/** @type {Field["cards"]} */
const KINDS = {
  vendor: ["I have a key", "OpenAI, Anthropic, Gemini or OpenRouter. The best reports, paid by use."],
  ollama: ["Ollama", "A model that you already run. Free and private."],
  local: ["Download one", "Up to 2.5 GB, once. Free, private and slow, with plain reports."],
  custom: ["Another server", "Any that speaks OpenAI's Chat Completions."],
};
const KEPT_KEY = "A key is saved. Type one only to replace it";
const CAPS = {
  usd_per_day: "Dollars a day",
  tokens_per_day: "Tokens a day",
  usd_per_week: "Dollars a week",
  usd_per_month: "Dollars a month",
  crab_usd_per_day: "Dollars a day for each crab",
};

/** @param {Values} values @returns {Promise<unknown>} */
export const saveSettings = (values) => send("PATCH", "/api/settings", values);

/** @param {string} origin @returns {View} */
const fixedNote = (origin) => html`<small>This is set in ${origin}, which wins. Change it there.</small>`;

/** Nothing is saved until the model has answered. @param {Props & { onSaved: () => void }} props @returns {View} */
export function ModelForm({ settings: { values: saved, fixed }, onSaved }) {
  const [isTrying, setTrying] = useState(false);
  if (fixed.provider) return fixedNote(fixed.provider);
  const now = saved.provider ?? "";
  const providerOf = (/** @type {Values} */ { kind, vendor }) => (kind === "vendor" ? vendor : kind);
  // Each provider has its own fields, so that no key or name typed for one is sent to another.
  const own = (/** @type {string} */ provider) => ({ model: `${provider} model`, url: `${provider} url`, key: `${provider}_KEY` });
  const fields = (/** @type {Values} */ values) => {
    const { kind } = values;
    const { model, url, key } = own(providerOf(values));
    const hasKey = kind === "vendor" ? saved[`${values.vendor.toUpperCase()}_API_KEY`] : saved.PAGU_API_KEY && values[url] === saved.base_url;
    return [
      { name: "kind", label: "Where the model runs", cards: KINDS },
      kind === "vendor" && { name: "vendor", label: "Provider", options: VENDORS },
      kind === "custom" && { name: url, label: "Address", type: "url", hint: "http://localhost:8080/v1", required: true },
      kind === "vendor" && { name: key, label: "Key", type: "password", hint: hasKey ? KEPT_KEY : "Stored on this machine, and never shown again", required: !hasKey },
      kind === "custom" && { name: key, label: "Key", type: "password", hint: hasKey ? KEPT_KEY : "If it needs one" },
      { name: model, label: "Model", hint: "Leave this empty and pagu chooses" },
    ].filter(Boolean);
  };
  const choose = async (/** @type {Values} */ values) => {
    const provider = providerOf(values);
    const { model, url, key } = own(provider);
    setTrying(true);
    await send("PUT", "/api/settings/model", { provider, model: values[model], url: values[url], key: values[key] }).finally(() => setTrying(false));
    onSaved();
  };
  const start = {
    kind: KINDS && now in KINDS ? now : "vendor",
    vendor: now in VENDORS ? now : "openai",
    [own(now).model]: saved.model,
    [own(now).url]: saved.base_url,
  };
  return html`<${Form} name="model" start=${start} fields=${fields} send=${choose} submit="Test and use it" working="Testing…">
    ${isTrying && html`<${Downloads} />`}
  <//>`;
}

/** @param {Props} props @returns {View} */
export function InUse({ settings, model }) {
  /** @type {Record<string, string>} */
  const places = { ...VENDORS, ollama: "Ollama", local: "this machine", custom: settings.values.base_url };
  return html`<b>${model?.model}</b>, on ${places[model?.provider ?? ""] ?? model?.provider}`;
}

/** What a day may cost, in a sentence. @param {Props} props @returns {View} */
export function Cost({ model }) {
  if (!model || model.problem) return html`<p>With no model, nothing is spent.</p>`;
  if (model.is_free) return html`<p><b>Nothing.</b> This model is free to use.</p>`;
  const { usd_per_day: usd, tokens_per_day: tokens, cycles_per_day: cycles } = model;
  const caps = [usd !== null && dollars(usd), tokens !== null && `${compact(tokens)} tokens`].filter(Boolean).join(" and ");
  if (!caps) return html`<p><b>No cap is set,</b> so nothing limits what a day may cost.</p>`;
  return html`<p>
    <b>At most ${caps} a day,</b> all crabs together. No call is made that could pass it.
    ${usd === null && " This model's price is not known, so the cap is in tokens."}
    ${cycles !== null && ` That buys about ${count(cycles, "round")} of a crab's own work, and a fifth is kept for what you ask.`}
  </p>`;
}

/** Saves the fields that were changed. @param {Props & { name: string, fields: Field[] }} props @returns {View} */
function SettingsForm({ settings: { values: saved, fixed }, name, fields }) {
  const isKey = (/** @type {Field} */ { type }) => type === "password";
  const start = Object.fromEntries(fields.map((field) => [field.name, isKey(field) ? "" : (saved[field.name] ?? "")]));
  const shown = fields.map((field) => ({
    ...field,
    ...(isKey(field) && saved[field.name] && { hint: KEPT_KEY }),
    ...(fixed[field.name] && { disabled: true, note: () => fixedNote(fixed[field.name]) }),
  }));
  const save = (/** @type {Values} */ values) =>
    saveSettings(Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== start[name]))).then(() => toast("Saved."));
  return html`<${Form} name=${name} start=${start} fields=${shown} send=${save} />`;
}

/** The cap that holds for this model, and any other that is set. @param {Props} props @returns {View} */
export function CapsForm({ settings, model }) {
  const usual = model?.usd_per_day === null && model.tokens_per_day !== null ? "tokens_per_day" : "usd_per_day";
  const shown = Object.entries(CAPS).filter(([name]) => name === usual || name in settings.values);
  const fields = shown.map(([name, label]) => ({ name, label, hint: "A number, or off" }));
  return html`<${SettingsForm} name="caps" settings=${settings} fields=${fields} />`;
}

/** @param {Props} props @returns {View} */
export function General({ settings, model }) {
  if (settings.problem) return html`<${Problem} text=${settings.problem} />`;
  const search = [
    { name: "search", label: "Service", options: { auto: "The first that has a key, or else the free ones", brave: "Brave", tavily: "Tavily", ollama: "Ollama", free: "Only the free ones" } },
    { name: "BRAVE_API_KEY", label: "Brave key", type: "password" },
    { name: "TAVILY_API_KEY", label: "Tavily key", type: "password" },
    { name: "OLLAMA_API_KEY", label: "Ollama key", type: "password" },
    { name: "search_url", label: "Or your own SearXNG", type: "url", hint: "http://localhost:8888" },
  ];
  const zone = [{ name: "timezone", label: "Time zone", hint: settings.zone, suggestions: Intl.supportedValuesOf("timeZone") }];
  return html`<div class="scroll sections" tabindex="0">
    <section aria-label="Cost"><h3>What a day may cost</h3><${Cost} model=${model} /><${CapsForm} settings=${settings} model=${model} /></section>
    <section aria-label="Model in use">
      <h3>Model</h3>
      ${model?.model && html`<p>Now <${InUse} settings=${settings} model=${model} />.</p>`}
      <${ModelForm} settings=${settings} onSaved=${() => toast("It answers, and is now in use.")} />
    </section>
    <section aria-label="Search"><h3>Search</h3><${SettingsForm} name="search" settings=${settings} fields=${search} /></section>
    <section aria-label="Time">
      <h3>Time</h3>
      <p>Jobs, briefs, the cap's day and every time on this page are in <b>${settings.zone}</b>.</p>
      <${SettingsForm} name="zone" settings=${settings} fields=${zone} /><${OtherZone} settings=${settings} />
    </section>
  </div>`;
}

/** Says so when this browser's clock is not the owner's, and offers to make it that. @param {Props} props @returns {View} */
export function OtherZone({ settings }) {
  return isAbroad() && html`<div class="aside-note">
    <p>Times are in ${settings.zone}, and this device is in ${BROWSER_ZONE}.</p>
    ${!settings.fixed.timezone && html`<${Action} act=${() => saveSettings({ timezone: BROWSER_ZONE })}>Use ${BROWSER_ZONE}<//>`}
  </div>`;
}
