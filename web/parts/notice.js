// Ways of telling the reader something: in passing, as a problem, or in place of content.

import { messageOf } from "../lib/api.js";
import { useListener } from "../lib/hooks.js";
import { html, useEffect, useState } from "../lib/ui.js";
import { Icon, IconButton } from "./icon.js";

/** @typedef {import("../lib/ui.js").View} View */

const toasts = new EventTarget();

/** @param {string} text @param {boolean} [failed] */
export function toast(text, failed = false) {
  toasts.dispatchEvent(new CustomEvent("toast", { detail: { text, failed } }));
}

/** @param {unknown} error */
export function toastError(error) {
  toast(messageOf(error), true);
}

/** Good news fades; a failure stays until it is dismissed. @returns {View} */
export function Toasts() {
  const [shown, setShown] = useState(/** @type {{ text: string, failed: boolean } | null} */ (null));
  useListener(toasts, "toast", (event) => setShown(event.detail));
  useEffect(() => {
    const timer = shown && !shown.failed ? setTimeout(() => setShown(null), 5000) : undefined;
    return () => clearTimeout(timer);
  }, [shown]);
  return html`<div class="toasts" role="status">
    ${shown &&
    html`<div class="toast">
      ${shown.failed && html`<${Icon} name="warning" />`}<span>${shown.text}</span>
      <${IconButton} icon="close" label="Dismiss" onClick=${() => setShown(null)} />
    </div>`}
  </div>`;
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
    <div>${title && html`<strong>${title}</strong>`}<p>${withCode(messageOf(text))}</p>${children}</div>
  </div>`;
}

/** @param {{ icon: string, children: View }} props @returns {View} */
export function Empty({ icon, children }) {
  return html`<div class="empty"><${Icon} name=${icon} /><p>${children}</p></div>`;
}
