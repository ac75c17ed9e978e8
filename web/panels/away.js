// "While you were away": what the journal gained since this browser last showed it.

import { get } from "../lib/api.js";
import { count, moment } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";

/** @typedef {import("../lib/ui.js").View} View */

/** @param {{ life: import("../lib/life.js").Life }} props @returns {View} */
export function Away({ life }) {
  const [, setDismissed] = useState(0);
  const after = life.missedAfter;
  const digest = useLoad(async () => after && get(`${life.url}/digest`, { after }), `${after}`, `${life.arrivals} ${life.crab.erasures}`).value;
  const isNews = digest && (digest.cycles || digest.errors || digest.said.length);
  if (digest && !isNews) life.missedAfter = 0;
  if (!isNews) return null;

  const dismiss = () => {
    life.missedAfter = 0;
    setDismissed(after);
  };
  const figures = [
    count(digest.cycles, "cycle"),
    digest.reflections && count(digest.reflections, "reflection"),
    digest.errors && count(digest.errors, "error"),
  ];
  /** @param {string} title @param {string[]} texts */
  const quoted = (title, texts) =>
    texts.length > 0 &&
    html`<dt>${title}</dt>${texts.map((text) => html`<dd><${Markdown} text=${text} crab=${life.crab.id} /></dd>`)}`;
  const file = (/** @type {string} */ path) =>
    html`<a class="file" href=${link(life.crab.id, "work", path)}><${Icon} name="file" /><span>${path}</span></a>`;
  return html`<section class="away scroll" aria-label="While you were away" tabindex="0">
    <div class="head">
      <div>
        <h3>While you were away</h3>
        <small>${figures.filter(Boolean).join(" · ")} since ${moment(digest.since)}</small>
      </div>
      <${IconButton} icon="close" label="Dismiss" onClick=${dismiss} />
    </div>
    <dl>
      ${quoted("Said", digest.said)}${quoted("Realised", digest.insights)}
      ${quoted("Focus", digest.focus ? [digest.focus] : [])}
      ${digest.files.length > 0 && html`<dt>Wrote</dt><dd class="files">${digest.files.map(file)}</dd>`}
    </dl>
  </section>`;
}
