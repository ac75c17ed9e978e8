// How the crab reaches the outside: chat channels and webhooks.

import { get, post, request } from "../lib/api.js";
import { useLoad, useTick } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { IconButton } from "../parts/icon.js";
import { Problem, toastError } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ url: string, version: string, reload: () => void }} Shared */
/**
 * @typedef {{ service: string, owner: string | null, code: string | null, quiet: string | null, problem?: string }} Channel
 * @typedef {{ name: string, url?: string, path?: string, events?: string[], prompt?: string, delivered?: number,
 *   failed?: number, problem?: string, secret?: string }} Webhook
 */

const SERVICES = { telegram: "Telegram", discord: "Discord" };

/**
 * A form that keeps its text until that was taken. A field is its name, its label and its type.
 * @param {{ fields: string[][], action: string, send: (values: Record<string, string>) => Promise<unknown> }} props
 * @returns {View}
 */
function Form({ fields, action, send }) {
  const onSubmit = (/** @type {SubmitEvent & { currentTarget: HTMLFormElement }} */ event) => {
    const form = event.currentTarget;
    event.preventDefault();
    const values = fields.map(([name = ""]) => [name, String(new FormData(form).get(name)).trim()]);
    send(Object.fromEntries(values)).then(() => form.reset(), toastError);
  };
  return html`<form class="task-line" onSubmit=${onSubmit}>
    ${fields.map(
      ([name, label, type]) =>
        html`<label class="field"><input name=${name} type=${type} aria-label=${label} placeholder=${label} autocomplete="off" /></label>`,
    )}
    <button>${action}</button>
  </form>`;
}

/** @param {Shared & { service: string, title: string, channel?: Channel }} props @returns {View} */
function ChannelCard({ url, reload, service, title, channel }) {
  const own = `${url}/channels/${service}`;
  const remove = () => confirm(`Disconnect ${title} and forget its token?`) && request(own, { method: "DELETE" }).then(reload, toastError);
  const connect = (/** @type {object} */ values) => post(`${url}/channels`, { service, ...values }).then(reload);
  const hush = (/** @type {object} */ values) => post(`${own}/quiet`, values).then(reload);
  const state = channel?.owner ? `paired with ${channel.owner}` : channel ? "not paired yet" : "not connected";
  return html`<article class="memory" aria-label=${title}>
    <div class="facts">
      <b>${title}</b><span>${state}${channel?.quiet && ` · quiet ${channel.quiet}`}</span>
      ${channel &&
      html`<button class="link" onClick=${() => post(`${own}/pair`, {}).then(reload, toastError)}>New code</button>
        <${IconButton} icon="trash" label=${`Disconnect ${title}`} onClick=${remove} />`}
    </div>
    <${Problem} text=${channel?.problem} />
    ${channel?.code && html`<p>Send <code>${channel.code}</code> to the bot in a private chat.</p>`}
    ${(!channel || channel.problem) && html`<${Form} fields=${[["token", "The bot's token", "password"]]} action="Connect" send=${connect} />`}
    ${channel && html`<${Form} fields=${[["hours", "Quiet hours: 22:00-07:00, or off"]]} action="Set" send=${hush} />`}
  </article>`;
}

/** @param {Shared} shared @returns {View} */
function Channels(shared) {
  const url = `${shared.url}/channels`;
  const { value, error } = useLoad(() => /** @type {Promise<Channel[]>} */ (get(url)), url, shared.version);
  return html`<h2>Chat</h2>
    <${Problem} text=${error} />
    ${value &&
    Object.entries(SERVICES).map(([service, title]) => {
      const channel = value.find((channel) => channel.service === service);
      return html`<${ChannelCard} key=${service} ...${{ ...shared, service, title, channel }} />`;
    })}`;
}

/** @param {Shared} shared @returns {View} */
function Webhooks({ version, reload, ...shared }) {
  const url = `${shared.url}/webhooks`;
  const { value = [], error } = useLoad(() => /** @type {Promise<Webhook[]>} */ (get(url)), url, version);
  const [added, setAdded] = useState(/** @type {Webhook | null} */ (null));
  const add = (/** @type {object} */ webhook) => post(url, webhook).then(setAdded).then(reload);
  const addOutgoing = (/** @type {Record<string, string>} */ { events = "", ...rest }) => add({ ...rest, events: events.split(/[\s,]+/).filter(Boolean) });
  const addIncoming = (/** @type {Record<string, string>} */ { name, prompt }) => add({ name, prompt: prompt || null });
  const remove = (/** @type {string} */ name) =>
    confirm(`Remove ${name} and forget its secret?`) && request(`${url}/${name}`, { method: "DELETE" }).then(reload, toastError);
  return html`<h2>Webhooks</h2>
    <${Problem} text=${error} />
    ${value.map(
      ({ name, ...webhook }) => html`<article class="memory" aria-label=${name} key=${name}>
        <div class="facts">
          <b>${name}</b>
          <span>${webhook.events ? `${webhook.events.join(", ")} · ${webhook.delivered} delivered, ${webhook.failed} failed` : "wakes the crab"}</span>
          <${IconButton} icon="trash" label=${`Remove ${name}`} onClick=${() => remove(name)} />
        </div>
        <p class="verbatim">${webhook.url ?? `${location.origin}${webhook.path}`}</p>
        ${added?.name === name && html`<p class="verbatim">Its secret, shown only now: <code>${added.secret}</code></p>`}
        <${Problem} text=${webhook.problem} />
      </article>`,
    )}
    <details>
      <summary>Post events to an address</summary>
      <${Form} fields=${[["name", "Name"], ["url", "Address", "url"], ["events", "Events: tool, job"]]} action="Add" send=${addOutgoing} />
    </details>
    <details>
      <summary>Let a post wake the crab</summary>
      <${Form} fields=${[["name", "Name"], ["prompt", "What to do with it"]]} action="Add" send=${addIncoming} />
    </details>`;
}

/** @param {import("./index.js").PanelProps} props @returns {View} */
export function Reach({ life }) {
  const [changes, setChanges] = useState(0);
  const shared = { url: life.url, version: `${useTick(3000)} ${changes}`, reload: () => setChanges((changes) => changes + 1) };
  return html`<div class="scroll tasks" key=${life.url}><${Channels} ...${shared} /><${Webhooks} ...${shared} /></div>`;
}
