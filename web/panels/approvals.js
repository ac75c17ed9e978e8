// The calls that wait for the owner's yes. They stay above the feed until they are answered.

import { get, post } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { withCode } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {{ id: string, text: string, reason: string, state: string, expires: string }} Approval */

/** The call is plain text and never cut, so that the owner sees all of it. @param {{ life: import("../lib/life.js").Life }} props @returns {View} */
export function Approvals({ life }) {
  const url = `${life.url}/approvals`;
  const { value = [] } = useLive(() => /** @type {Promise<Approval[]>} */ (get(url)), url);
  // A new request goes last, so that it never slides under a click meant for another.
  const pending = value.filter(({ state }) => state === "pending").reverse();
  if (pending.length === 0) return null;
  const card = (/** @type {Approval} */ { id, text, reason, expires }) => {
    const answer = (/** @type {string} */ word) => () => post(`${url}/${id}/${word}`);
    return html`<article key=${id} aria-label=${id}>
      <h3>${life.crab.name} asks to make this call</h3>
      <pre>${text}</pre>
      <p class="quiet">${id}, because ${withCode(reason)}. Unanswered by ${moment(expires)}, it is a no.</p>
      <div class="choices">
        <${Action} act=${answer("refuse")}>Refuse<//>
        <${Action} class="primary" act=${answer("approve")}>Approve once<//>
      </div>
    </article>`;
  };
  return html`<section class="away approvals scroll" aria-label="Waiting for your yes">${pending.map(card)}</section>`;
}
