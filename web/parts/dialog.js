import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { guardClick } from "./action.js";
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
    // The second half of a double click must neither close it nor press what it puts under the pointer.
    guardClick();
    element?.showModal();
    /** @type {HTMLElement | null | undefined} */ (element?.querySelector("form :is(input:not([type=radio]), :checked, textarea)"))?.focus();
    return () => element?.close();
  }, []);
  // A selection that is dragged out of the dialog is no click outside it.
  const pressed = useRef(/** @type {EventTarget | null} */ (null));
  const closeFromOutside = (/** @type {Event} */ { target }) => target === dialog.current && target === pressed.current && onClose();
  return html`<dialog
    ref=${dialog}
    class=${wide ? "wide" : ""}
    aria-label=${title}
    onClose=${onClose}
    onMouseDown=${(/** @type {Event} */ event) => (pressed.current = event.target)}
    onClick=${closeFromOutside}
  >
    <div class="head dialog-head">
      <h2>${title}</h2>
      <${IconButton} icon="close" label="Close" onClick=${onClose} />
    </div>
    <div class="dialog-body">${children}</div>
  </dialog>`;
}
