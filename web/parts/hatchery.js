// Hatching: a name, then keys whose order and timing become the genome.

import { post } from "../lib/api.js";
import { setDraft, useDraft } from "../lib/drafts.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/ui.js";
import { useAction } from "./action.js";
import { Problem } from "./notice.js";
import { Portrait } from "./portrait.js";
import { Traits } from "./traits.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/life.js").Crab} Crab */

const KEYS_TO_CRACK = 24;
const MAX_KEYS = 1000;
/** An egg does not yet show who is inside. */
const ANY_GENOME = "5a".repeat(32);

/** @param {{ crab: Crab, onHatched: (crab: Crab) => void }} props @returns {View} */
function Newborn({ crab, onHatched }) {
  const button = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => button.current?.focus(), []);
  return html`<div class="hatchery born">
    <${Portrait} genome=${crab.genome} />
    <h3>Hello, ${crab.name}.</h3>
    <${Traits} crab=${crab} />
    <button ref=${button} class="primary" onClick=${() => onHatched(crab)}>Go to its room</button>
  </div>`;
}

/** @param {{ onHatched: (crab: Crab) => void }} props @returns {View} */
export function Hatchery({ onHatched }) {
  const [keys, setKeys] = useState(/** @type {[string, number][]} */ ([]));
  const [crab, setCrab] = useState(/** @type {Crab | null} */ (null));
  const { busy, error, run } = useAction();
  const { name = "", about = "" } = useDraft("hatch") ?? {};
  if (crab) return html`<${Newborn} crab=${crab} onHatched=${onHatched} />`;

  const onInput = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget: input }) =>
    setDraft("hatch", { name, about, [input.name]: input.value });
  // Input rather than key events, which a phone's keyboard does not send.
  const mash = (/** @type {InputEvent} */ event) => {
    const key = [...(event.data ?? "")].at(-1) ?? " ";
    setKeys((keys) => [...keys.slice(1 - MAX_KEYS), [key, event.timeStamp]]);
  };
  const hatch = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    run(() => post("/api/crabs", { name, about: about.trim() || null, keys }).then(setCrab).then(() => setDraft("hatch", null)));
  };
  const cracked = Math.min(keys.length / KEYS_TO_CRACK, 1);
  return html`<form class="hatchery" onSubmit=${hatch}>
    <${Portrait} genome=${ANY_GENOME} hatched=${cracked * 0.9} />
    <label>Name<input name="name" value=${name} onInput=${onInput} required autofocus autocomplete="off" placeholder="Coral" /></label>
    <label>
      <span>What should it study? <small>Leave this empty and it will choose</small></span>
      <input name="about" value=${about} onInput=${onInput} autocomplete="off" placeholder="tide pools" />
    </label>
    <label>
      <span>Mash keys <small>They and their timing become its genome</small></span>
      <input class="mash" autocomplete="off" autocapitalize="off" spellcheck=${false} onInput=${mash} />
    </label>
    <progress value=${cracked} aria-label="Cracks in the egg"></progress>
    <${Problem} text=${error} />
    <button class="primary" disabled=${cracked < 1} aria-disabled=${busy || undefined}>${cracked < 1 ? "Keep mashing" : "Hatch"}</button>
  </form>`;
}
