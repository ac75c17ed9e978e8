// Ways of telling the reader something: in passing, as a problem, or in place of content.

import { messageOf } from "../lib/api.js";
import { useListener } from "../lib/hooks.js";
import { html, useEffect, useState } from "../lib/ui.js";
import { Icon, IconButton } from "./icon.js";

/** @typedef {import("../lib/ui.js").View} View */

const toasts = new EventTarget();

/** `progress` is from 0 to 1, or NaN where it is not known. @typedef {{ text: string, failed?: boolean, progress?: number }} Toast */

/** @param {string} text @param {Omit<Toast, "text">} [how] */
export function toast(text, how) {
  toasts.dispatchEvent(new CustomEvent("toast", { detail: { text, ...how } }));
}

/** @param {unknown} error */
export function toastError(error) {
  toast(messageOf(error), { failed: true });
}

export function dropFailure() {
  toasts.dispatchEvent(new Event("tried"));
}

/** Good news fades; a failure stays until it is dismissed or the owner does something else. @returns {View} */
export function Toasts() {
  const [shown, setShown] = useState(/** @type {Toast | null} */ (null));
  useListener(toasts, "toast", (event) => setShown(event.detail));
  useListener(toasts, "tried", () => setShown((shown) => (shown?.failed ? null : shown)));
  useEffect(() => {
    const timer = shown && !shown.failed && shown.progress === undefined ? setTimeout(() => setShown(null), 5000) : undefined;
    return () => clearTimeout(timer);
  }, [shown]);
  return html`<div class="toasts" role="status">
    ${shown &&
    html`<div class="toast">
      ${shown.failed && html`<${Icon} name="warning" />`}<span>${withCode(shown.text)}</span>
      ${shown.progress !== undefined && html`<progress aria-label=${shown.text} ...${shown.progress >= 0 && { value: shown.progress }}></progress>`}
      <${IconButton} icon="close" label="Dismiss" onClick=${() => setShown(null)} />
    </div>`}
  </div>`;
}

/** @param {{ count: number }} props @returns {View} */
export function Badge({ count }) {
  return count > 0 && html`<i class="badge">${count}<span class="unseen"> waiting</span></i>`;
}

/** The server's messages put commands and settings in backticks. @param {string} text @returns {View} */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
}

/** @param {{ title?: string, text?: string, children?: View }} props @returns {View} */
export function Problem({ title, text, children }) {
  if (!text) return null;
  return html`<div class="problem" role="alert">
    <${Icon} name="warning" />
    <div>${title && html`<strong>${title}</strong>`}<p>${withCode(messageOf(text))}</p>${children && html`<div class="inline">${children}</div>`}</div>
  </div>`;
}

/** @param {{ icon: string, children: View }} props @returns {View} */
export function Empty({ icon, children }) {
  return html`<div class="empty"><${Icon} name=${icon} /><p>${children}</p></div>`;
}
