// The room, with what the crab is doing and the owner's controls beneath it.

import { post } from "../lib/api.js";
import { describeCall } from "../lib/calls.js";
import { count, date, moment } from "../lib/format.js";
import { link } from "../lib/route.js";
import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { createRoom, drawPortrait } from "../room/room.js";
import { Icon } from "./icon.js";
import { Problem, toast, toastError } from "./notice.js";
import { Traits } from "./traits.js";

/** @typedef {import("../lib/ui.js").View} View */
/** @typedef {import("../lib/life.js").Life} Life */
/** @typedef {import("../panels/index.js").BoxFile} BoxFile */

/** @type {Record<string, string>} */
const STATES = {
  idle: "Pottering about",
  thinking: "Thinking",
  reflecting: "Reflecting on what it has learnt",
  planning: "Making plans",
  listening: "Listening for your answer",
  resting: "Resting",
  paused: "Paused",
};

/** @param {Life} life @returns {string} */
function doing({ crab, call, draft, connection }) {
  if (!crab.genome) return "Its folder cannot be opened";
  if (connection === "lost") return "Connection lost. Trying again…";
  if (connection === "signed out") return "Signed out. Open the link that pagu prints when it starts.";
  if (crab.state === "resting" && crab.resting) {
    return `Resting${crab.resting.until ? ` until ${moment(crab.resting.until)}` : ""}: ${crab.resting.reason}`;
  }
  if (crab.state !== "thinking" || !call || draft || call.activity === "talking") return STATES[crab.state] ?? crab.state;
  const { doing, subject } = describeCall(call);
  return `${doing} ${subject}`;
}

/** What stands on the shelf, oldest first: not the plan, the logs or the owner's gifts. @param {BoxFile[]} files */
function works(files) {
  const own = files.filter(({ path }) => !/^(projects\.md$|logs\/|raw\/)/.test(path));
  return own.sort((a, b) => Date.parse(a.modified) - Date.parse(b.modified));
}

/** @param {string} genome */
function wearAsIcon(genome) {
  const canvas = document.createElement("canvas");
  drawPortrait(canvas, genome, { hatched: 1 });
  document.querySelector("link[rel=icon]")?.setAttribute("href", canvas.toDataURL());
}

/** @param {{ life: Life, files: BoxFile[], trouble: View }} props @returns {View} */
export function Stage({ life, files, trouble }) {
  const { crab, alert, url } = life;
  const { genome, name, state, location: place } = crab;
  const activity = life.draft ? null : (life.call?.activity ?? null);
  const canvas = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  const room = useRef(/** @type {ReturnType<typeof createRoom> | null} */ (null));
  useLayoutEffect(() => {
    const onOpenWork = (/** @type {string} */ path) => (location.hash = link(crab.id, "work", path));
    if (canvas.current) room.current = createRoom(canvas.current, { onOpenWork });
    wearAsIcon(genome);
    return () => room.current?.destroy();
  }, []);
  useLayoutEffect(() => {
    room.current?.update({ genome, name, state, activity, location: place, alert, works: works(files) });
  }, [genome, name, state, activity, place, alert, files]);

  /** @param {string} route @param {boolean} on */
  const turn = (route, on) => post(`${url}/${route}`, { on }).catch(toastError);
  const showRoom = () =>
    post(`${url}/snapshot`, { image: room.current?.snapshot() }).then(
      () => toast(`${name} will see this picture of its room when it next thinks.`),
      toastError,
    );
  return html`<section class="stage" aria-label="The room">
    <div class="room"><canvas ref=${canvas}></canvas></div>
    <div class="plate">
      <div class="who">
        <div class="name">
          <h1>${name}</h1>
          ${crab.born && html`<small>hatched ${date(crab.born)} · ${count(crab.cycles, "cycle")}</small>`}
        </div>
        <p class="doing" data-state=${state} data-connection=${life.connection} title=${doing(life)}>
          <span>${doing(life)}</span>
        </p>
      </div>
      <div class="controls">
        <button
          aria-pressed=${crab.focus_mode}
          title="Work only on what you have given it"
          onClick=${() => turn("focus", !crab.focus_mode)}
        >
          <${Icon} name="focus" /><span>Focus</span>
        </button>
        <button class=${crab.paused ? "primary" : ""} onClick=${() => turn("pause", !crab.paused)}>
          <${Icon} name=${crab.paused ? "play" : "pause"} /><span>${crab.paused ? "Resume" : "Pause"}</span>
        </button>
        <button title="Show it a picture of its room" onClick=${showRoom}>
          <${Icon} name="camera" /><span>Snapshot</span>
        </button>
      </div>
    </div>
    ${trouble || html`<${Problem} title=${`${name} cannot think`} text=${crab.problem} />`}
    <div class="about"><${Traits} crab=${crab} /></div>
  </section>`;
}
