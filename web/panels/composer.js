// The message box, with the time left to answer a crab that is listening.

import { messageOf, post } from "../lib/api.js";
import { draft, setDraft, useDraft } from "../lib/drafts.js";
import { moment } from "../lib/format.js";
import { useTick } from "../lib/hooks.js";
import { capOf } from "../lib/needs.js";
import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { Action } from "../parts/action.js";
import { give, Picker } from "../parts/give.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Problem, toastError } from "../parts/notice.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/life.js").Life} Life */

/** @param {{ life: Life, until: number }} props @returns {View} */
function Countdown({ life, until }) {
  useTick(250);
  const left = Math.max(until - life.now, 0);
  const whole = until - Date.parse(life.said?.at ?? "") || left;
  return html`<div class="countdown" role="timer">
    <span>${life.crab.name} is listening</span>
    <progress value=${left} max=${whole || 1} aria-label="Time left to answer"></progress>
    <b>${Math.ceil(left / 1000)} s</b>
  </div>`;
}

/** Why a message would not be answered now. @param {import("../lib/life.js").Crab} crab @returns {string} */
function delay(crab) {
  const cap = capOf(crab);
  if (crab.paused) return "Messages are kept, and read when you resume it.";
  if (cap && !cap.isOwnShare) return `Messages are kept, and read ${cap.until ? `at ${moment(cap.until)} or ` : ""}when you raise the cap.`;
  return crab.problem ? "Messages are kept, and read when the model works." : "";
}

/** `crypto.randomUUID` is missing on a page served over plain HTTP to another machine. @returns {string} */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** The keys of the messages that this page is sending. Any other in an outbox was cut off by a reload. */
const sending = new Set();

/** @param {{ life: Life, onSent: () => void }} props @returns {View} */
export function Composer({ life, onSent }) {
  const [typed, outbox] = [`${life.crab.id}.message`, `${life.crab.id}.outbox`];
  const { text = "", error = "" } = useDraft(typed) ?? {};
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  /** Takes a message out of the outbox, and after an `error` puts it back in the box. @param {string} id @param {string} [error] */
  const settle = (id, error) => {
    const { [id]: text, ...others } = draft(outbox) ?? {};
    const since = draft(typed)?.text;
    // The same words go again under the same key, so the crab hears them once.
    if (error) setDraft(typed, since ? { text: `${text}\n${since}`, error } : { text, id, error });
    setDraft(outbox, Object.keys(others).length ? others : null);
  };
  useLayoutEffect(() => {
    for (const id of Object.keys(draft(outbox) ?? {})) if (!sending.has(id)) settle(id, "This may not have been sent.");
  }, []);

  const send = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const { text = "", id = newKey() } = draft(typed) ?? {};
    if (!text.trim()) return;
    sending.add(id);
    setDraft(outbox, { ...draft(outbox), [id]: text });
    setDraft(typed, null);
    try {
      await post(`${life.url}/messages`, { text, key: id });
      settle(id);
      if (box.current?.isConnected) onSent();
    } catch (error) {
      settle(id, `Not sent. ${messageOf(error)}`);
      if (!box.current?.isConnected) toastError(`Your message to ${life.crab.name} was not sent, and is back in its box. ${messageOf(error)}`);
    }
  };
  const research = async () => {
    await post(`${life.url}/projects`, { question: text });
    if (draft(typed)?.text === text) setDraft(typed, null);
    if (box.current?.isConnected) onSent();
  };
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) send(event);
  };
  const onPaste = (/** @type {ClipboardEvent} */ { clipboardData }) => {
    if (clipboardData && !clipboardData.types.includes("text/plain")) give(life, [...clipboardData.files]);
  };
  const onInput = () => setDraft(typed, box.current?.value ? { text: box.current.value } : null);
  const { name, listening_until: until, state } = life.crab;
  const listening = state === "listening" && until;
  return html`<form class="composer" onSubmit=${send}>
    <p class="unseen" aria-live="polite">${listening && `${name} says: ${life.said?.text ?? ""}`}</p>
    ${listening && html`<${Countdown} life=${life} until=${Date.parse(until)} />`}
    ${delay(life.crab) && html`<p class="note">${delay(life.crab)}</p>`}
    <${Problem} text=${error} />
    <div class="field">
      <${Picker} class="round" aria-label="Give a file" title="Give a file" take=${(/** @type {File[]} */ files) => give(life, files)}>
        <${Icon} name="clip" />
      <//>
      <textarea
        ref=${box}
        rows="1"
        aria-label="Message"
        enterkeyhint="send"
        placeholder=${listening ? `Answer ${name}` : `Ask ${name}`}
        value=${text}
        onInput=${onInput}
        onKeyDown=${onKeyDown}
        onPaste=${onPaste}
      ></textarea>
      <${Action} act=${research} disabled=${!text.trim()} title="Have it researched, as a checked report">Research<//>
      <${IconButton} icon="up" label="Send" type="submit" class="round primary" disabled=${!text.trim()} />
    </div>
  </form>`;
}
