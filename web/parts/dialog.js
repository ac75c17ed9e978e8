import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { IconButton } from "./icon.js";

/** @typedef {import("../lib/ui.js").View} View */

/**
 * A modal that is open for as long as it is rendered, and hands the keyboard back when it goes.
 * @param {{ title: string, wide?: boolean, onClose: () => void, children: View }} props
 * @returns {View}
 */
export function Dialog({ title, wide, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  const closeFromOutside = (/** @type {Event} */ event) => event.target === dialog.current && onClose();
  return html`<dialog
    ref=${dialog}
    class=${wide ? "wide" : ""}
    aria-label=${title}
    onClose=${onClose}
    onMouseDown=${closeFromOutside}
  >
    <div class="head dialog-head">
      <h2>${title}</h2>
      <${IconButton} icon="close" label="Close" onClick=${onClose} />
    </div>
    <div class="dialog-body">${children}</div>
  </dialog>`;
}
