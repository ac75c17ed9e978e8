// How the crab reaches the outside: chat channels and webhooks.

import { get, post, send } from "../lib/api.js";
import { markStale } from "../lib/fresh.js";
import { useLive, useTick } from "../lib/hooks.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { Form } from "../parts/form.js";
import { Icon } from "../parts/icon.js";
import { Problem, toast } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/drafts.js").Values} Values */
/** @typedef {{ life: import("../lib/life.js").Life }} Props */
/**
 * @typedef {{ service: string, owner: string | null, code: string | null, quiet: string | null, problem?: string }} Channel
 * @typedef {{ name: string, url?: string, path?: string, events?: string[], prompt?: string, delivered?: number,
 *   failed?: number, problem?: string, stopped: boolean }} Webhook
 */

const SERVICES = { telegram: "Telegram", discord: "Discord" };

/** The server shows a secret once. They are held until the page is closed, by the webhook's address. @type {Map<string, string>} */
const secrets = new Map();

/** @param {{ label: string, text: string }} props @returns {View} */
function Copyable({ label, text }) {
  const shown = useRef(/** @type {HTMLElement | null} */ (null));
  const copy = async () => {
    // Over plain HTTP to another machine there is no clipboard to write to.
    if (shown.current) getSelection()?.selectAllChildren(shown.current);
    const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    toast(isCopied ? "Copied." : "It is selected. Copy it with your keyboard.");
  };
  return html`<p class="copyable">
    <code ref=${shown}>${text}</code><button class="round" aria-label=${`Copy ${label}`} title="Copy" onClick=${copy}><${Icon} name="copy" /></button>
  </p>`;
}

/** @param {Props & { service: string, title: string, channel?: Channel }} props @returns {View} */
function ChannelCard({ life, service, title, channel }) {
  const own = `${life.url}/channels/${service}`;
  const remove = () => confirm(`Disconnect ${title} and forget its token?`) && send("DELETE", own);
  const connect = (/** @type {Values} */ { token }) => post(`${life.url}/channels`, { service, token: token.trim() });
  const hush = (/** @type {Values} */ values) => post(`${own}/quiet`, values);
  const state = channel?.owner ? `paired with ${channel.owner}` : channel ? "not paired yet" : "not connected";
  const token = [{ name: "token", label: "The bot's token", type: "password", required: true }];
  const hours = [{ name: "hours", label: "Quiet hours: 22:00-07:00, or off", required: true }];
  return html`<article class="memory" aria-label=${title}>
    <div class="facts">
      <b>${title}</b><span>${state}${channel?.quiet && ` · quiet ${channel.quiet}`}</span>
      ${channel &&
      html`<${Action} class="link" act=${() => post(`${own}/pair`)}>New code<//><${Action} icon="trash" label=${`Disconnect ${title}`} act=${remove} />`}
    </div>
    <${Problem} text=${channel?.problem} />
    ${channel?.code && html`<p>Send <code>${channel.code}</code> to the bot in a private chat.</p>`}
    ${(!channel || channel.problem) && html`<${Form} inline name=${own} fields=${token} submit="Connect" send=${connect} />`}
    ${channel && html`<${Form} inline name=${`${own}/quiet`} fields=${hours} submit="Set" send=${hush} />`}
  </article>`;
}

/** @param {Props} props @returns {View} */
function Channels({ life }) {
  const url = `${life.url}/channels`;
  const { value, error } = useLive(() => /** @type {Promise<Channel[]>} */ (get(url)), url);
  return html`<section aria-label="Chat apps">
    <h3>Chat apps</h3>
    <${Problem} text=${error} />
    ${value &&
    Object.entries(SERVICES).map(([service, title]) => {
      const channel = value.find((channel) => channel.service === service);
      return html`<${ChannelCard} key=${service} ...${{ life, service, title, channel }} />`;
    })}
  </section>`;
}

/** @param {{ url: string, webhook: Webhook }} props @returns {View} */
function WebhookCard({ url, webhook: { name, events, delivered, failed, stopped, problem, prompt, ...webhook } }) {
  const own = `${url}/${name}`;
  const secret = secrets.get(own);
  const remove = () => confirm(`Remove ${name} and forget its secret?`) && send("DELETE", own).then(() => secrets.delete(own));
  return html`<article class="memory" aria-label=${name}>
    <div class="facts">
      <strong>${name}</strong>
      <span>${stopped ? "stopped" : events ? `${events.join(", ")} · ${delivered} delivered, ${failed} failed` : "wakes the crab"}</span>
      ${stopped && html`<${Action} act=${() => post(`${own}/resume`)}>Resume<//>`}
      <${Action} icon="trash" label=${`Remove ${name}`} act=${remove} />
    </div>
    <${Copyable} label="the address" text=${webhook.url ?? `${location.origin}${webhook.path}`} />
    ${secret && html`<p class="quiet">Its secret. Copy it now: it is not shown again.</p><${Copyable} label="the secret" text=${secret} />`}
    ${!events &&
    html`<p class="quiet">
      Give the address and the secret to the service that is to post here. It must be able to reach this machine, and
      sign each post as Standard Webhooks, GitHub or GitLab do. The crab reads the post as outside text${prompt ? `, with your words: “${prompt}”` : "."}
    </p>`}
    ${!problem?.startsWith("paused until") && html`<${Problem} text=${problem?.replace("`pagu webhook resume`", "you resume it")} />`}
  </article>`;
}

/** @param {Props} props @returns {View} */
function Webhooks({ life }) {
  const url = `${life.url}/webhooks`;
  const { value = [], error } = useLive(() => /** @type {Promise<Webhook[]>} */ (get(url)), url);
  const [, setAdded] = useState("");
  const add = async (/** @type {object} */ webhook) => {
    const { name, secret } = await post(url, webhook);
    secrets.set(`${url}/${name}`, secret);
    setAdded(secret);
  };
  const addOutgoing = (/** @type {Values} */ { events = "", ...rest }) => add({ ...rest, events: events.split(/[\s,]+/).filter(Boolean) });
  const addIncoming = (/** @type {Values} */ { name, prompt }) => add({ name, prompt: prompt || null });
  const name = { name: "name", label: "Name", required: true };
  const outgoing = [name, { name: "url", label: "Address", type: "url", required: true }, { name: "events", label: "Events", hint: "tool, job" }];
  const incoming = [name, { name: "prompt", label: "What to do with it", hint: "Tell me if the build failed" }];
  return html`<section aria-label="Webhooks">
    <h3>Webhooks</h3>
    <${Problem} text=${error} />
    ${value.map((webhook) => html`<${WebhookCard} key=${webhook.name} url=${url} webhook=${webhook} />`)}
    <details>
      <summary>Post events to an address</summary>
      <${Form} name=${`${url}/outgoing`} fields=${outgoing} submit="Add" send=${addOutgoing} />
    </details>
    <details>
      <summary>Let a post wake the crab</summary>
      <p class="quiet">You get an address and a secret, for a service such as GitHub to post its news to.</p>
      <${Form} name=${`${url}/incoming`} fields=${incoming} submit="Add" send=${addIncoming} />
    </details>
  </section>`;
}

/** @param {Props} props @returns {View} */
export function Reach({ life }) {
  // Pairing happens in another app, while the owner watches this one.
  useEffect(markStale, [useTick(3000)]);
  return html`<div class="scroll sections"><${Channels} life=${life} /><${Webhooks} life=${life} /></div>`;
}
