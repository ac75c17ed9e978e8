// The message box, with the time left to answer a crab that is listening.

import { messageOf, post } from "../lib/api.js";
import { useTick } from "../lib/hooks.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/ui.js";
import { give } from "../parts/give.js";
import { IconButton } from "../parts/icon.js";
import { Problem } from "../parts/notice.js";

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

/** `crypto.randomUUID` is missing on a page served over plain HTTP to another machine. @returns {string} */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @param {{ life: Life, onSent: () => void }} props @returns {View} */
export function Composer({ life, onSent }) {
  const [text, setText] = useState(life.unsent);
  const [error, setError] = useState("");
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  // Sending the same words again after a failure reuses their key, so the crab hears them once.
  const attempt = useRef({ text: "", key: "" });
  const write = (/** @type {string} */ text) => setText((life.unsent = text));
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  const send = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const text = life.unsent;
    if (!text.trim()) return;
    const message = attempt.current.text === text ? attempt.current : { text, key: newKey() };
    write("");
    setError("");
    try {
      await (text.trim() === "/stop" ? post(`${life.url}/stop`, {}) : post(`${life.url}/messages`, message));
      attempt.current = { text: "", key: "" };
      onSent();
    } catch (error) {
      attempt.current = message;
      write([text, life.unsent].filter(Boolean).join("\n"));
      setError(`Not sent. ${messageOf(error)}`);
    }
  };
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) send(event);
  };
  const onPaste = (/** @type {ClipboardEvent} */ { clipboardData }) => {
    if (clipboardData && !clipboardData.types.includes("text/plain")) give(life, [...clipboardData.files]);
  };
  const onPicked = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget: input }) => {
    give(life, [...(input.files ?? [])]);
    input.value = "";
  };
  const { name, listening_until: until, state } = life.crab;
  const listening = state === "listening" && until;
  return html`<form class="composer" onSubmit=${send}>
    <p class="unseen" aria-live="polite">${listening && `${name} says: ${life.said?.text ?? ""}`}</p>
    ${listening && html`<${Countdown} life=${life} until=${Date.parse(until)} />`}
    <${Problem} text=${error} />
    <div class="field">
      <input ref=${picker} type="file" multiple hidden onChange=${onPicked} />
      <${IconButton} icon="clip" label="Give a file" onClick=${() => picker.current?.click()} />
      <textarea
        ref=${box}
        rows="1"
        aria-label="Message"
        enterkeyhint="send"
        placeholder=${listening ? `Answer ${name}` : `Say something to ${name}`}
        value=${text}
        onInput=${() => write(box.current?.value ?? "")}
        onKeyDown=${onKeyDown}
        onPaste=${onPaste}
      ></textarea>
      <${IconButton} icon="up" label="Send" type="submit" class="round primary" disabled=${!text.trim()} />
    </div>
  </form>`;
}
