// The exact request that a model was sent.

import { get, keyed } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Code } from "../parts/code.js";
import { Dialog } from "../parts/dialog.js";
import { Icon } from "../parts/icon.js";
import { Problem } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ role: string, text: string, name?: string, images?: unknown[], calls?: { name: string, arguments: unknown }[] }} Message */

/** @param {string} title @param {string} text @param {boolean} [open] @returns {View} */
function part(title, text, open = true) {
  return html`<details class="part" open=${open}>
    <summary><b>${title}</b><span>${count(text.length, "character")}</span><${Icon} name="chevron" /></summary>
    <${Code} text=${text} />
  </details>`;
}

/** @param {Message} message @returns {View} */
function turn({ role, text, name, images = [], calls = [] }) {
  const title = [role, name, images.length && `with ${count(images.length, "image")}`].filter(Boolean).join(" · ");
  const lines = calls.map((call) => `${call.name} ${JSON.stringify(call.arguments)}`);
  return part(title, [text, ...lines].filter(Boolean).join("\n"));
}

/** @param {{ life: import("../lib/life.js").Life, id: number, onClose: () => void }} props @returns {View} */
export function Prompt({ life, id, onClose }) {
  const url = `${life.url}/prompts/${id}`;
  const { value, error } = useLoad(() => get(url), url);
  return html`<${Dialog} title="What the model was given" wide onClose=${onClose}>
    <${Problem} text=${error} />
    ${value &&
    html`${part("system", value.system)}
      ${value.tools.length > 0 && part(count(value.tools.length, "tool"), JSON.stringify(value.tools, null, 2), false)}
      ${value.messages.map(turn)}
      <p><a href=${keyed(url)} download=${`prompt-${id}.json`}>Download as JSON</a></p>`}
  <//>`;
}
