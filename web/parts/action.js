// Everything that a click changes goes through here, so that it happens once, and a second click meant for it never
// reaches whatever takes its place.

import { messageOf } from "../lib/api.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/ui.js";
import { Icon } from "./icon.js";
import { dropFailure, toastError } from "./notice.js";

/** @typedef {import("../lib/ui.js").View} View */

/** After an action has ended, a click in the same place is still a slip for this long. */
const SLIP_MS = 700;
/** A finger does not land twice on the very same spot. */
const MARGIN_PIXELS = 6;

/**
 * The last click, and where its control was. That place is dead until `deadUntil`, or until the pointer leaves it.
 * @type {{ at: number, byPointer: boolean, control: Element, place: DOMRect, deadUntil: number } | null}
 */
let last = null;

/** @param {MouseEvent} event @param {DOMRect} place @returns {boolean} */
const isIn = ({ clientX: x, clientY: y }, { left, right, top, bottom }) => Math.max(left - x, x - right, top - y, y - bottom) <= MARGIN_PIXELS;

/** @param {MouseEvent} event */
function onClick(event) {
  if (!event.isTrusted || !(event.target instanceof Element)) return;
  const control = event.target.closest("button, a, summary");
  // A key's click has no place, only its control.
  const isAgain = last && (event.detail ? last.byPointer && isIn(event, last.place) : control === last.control);
  if (last && isAgain && performance.now() < last.deadUntil) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else last = control && { at: performance.now(), byPointer: event.detail > 0, control, place: control.getBoundingClientRect(), deadUntil: 0 };
}
addEventListener("click", onClick, true);
addEventListener("pointermove", (event) => last?.byPointer && !isIn(event, last.place) && (last = null), true);
// Whoever types has something new to send.
addEventListener("input", () => (last = null), true);

/** Makes the place of the click under way dead until `work` has ended, and a moment longer. @param {Promise<unknown>} [work] */
export function guardClick(work) {
  const click = last;
  if (!click || performance.now() - click.at > SLIP_MS) return;
  const end = () => (click.deadUntil = performance.now() + SLIP_MS);
  click.deadUntil = Infinity;
  Promise.resolve(work).then(end, end);
}

/**
 * `run` does one piece of work at a time. A failure is `error`, or a toast once the caller is no longer on show.
 * @returns {{ busy: boolean, error: string, run: (work: () => unknown) => void }}
 */
export function useAction() {
  const [state, setState] = useState({ busy: false, error: "" });
  const own = useRef({ isRunning: false, isShown: true }).current;
  useLayoutEffect(() => () => void (own.isShown = false), []);
  const run = (/** @type {() => unknown} */ work) => {
    if (own.isRunning) return;
    own.isRunning = true;
    setState({ busy: true, error: "" });
    dropFailure();
    const end = (/** @type {string} */ error) => {
      own.isRunning = false;
      if (own.isShown) setState({ busy: false, error });
      else if (error) toastError(error);
    };
    guardClick((async () => work())().then(() => end(""), (error) => end(messageOf(error))));
  };
  return { ...state, run };
}

/**
 * A button that does `act`. With a `label` and no children it shows only its icon.
 * @param {{ act: () => unknown, icon?: string, label?: string, children?: View, [attribute: string]: unknown }} props
 * @returns {View}
 */
export function Action({ act, icon, label, children, ...rest }) {
  const { busy, run } = useAction();
  const onClick = () => run(() => (async () => act())().catch(toastError));
  const bare = !children && { class: "round", title: label };
  return html`<button type="button" aria-label=${label} aria-disabled=${busy || undefined} onClick=${onClick} ...${bare} ...${rest}>
    ${icon && html`<${Icon} name=${icon} />`}${children}
  </button>`;
}
