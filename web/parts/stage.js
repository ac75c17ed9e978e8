// The room, with what the crab is doing and the owner's controls beneath it.

import { post } from "../lib/api.js";
import { describeCall } from "../lib/calls.js";
import { count, date, moment, wallClock } from "../lib/format.js";
import { useTick } from "../lib/hooks.js";
import { capOf } from "../lib/needs.js";
import { link } from "../lib/route.js";
import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { createRoom, drawPortrait } from "../room/room.js";
import { Action } from "./action.js";
import { toast } from "./notice.js";
import { Traits } from "./traits.js";
import { Trouble } from "./trouble.js";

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
function doing({ crab, call, draft, progress, connection, isSilent }) {
  if (!crab.genome) return "Its folder cannot be opened";
  if (connection === "lost") return "Connection lost. Trying again…";
  if (crab.state === "resting" && crab.resting) {
    return `Resting${crab.resting.until ? ` until ${moment(crab.resting.until)}` : ""}: ${capOf(crab) ? "the cap is reached" : crab.resting.reason}`;
  }
  if (progress) return progress;
  if (isSilent) return "Waiting for the model";
  if (crab.state !== "thinking" || !call || draft || call.activity === "talking") return STATES[crab.state] ?? crab.state;
  const { doing, subject } = describeCall(call);
  return `${doing} ${subject}`;
}

/** What a line of research looks like in the room. @param {string} line @returns {string} */
const actOf = (line) => (/^(Writing|Mending|Revising)/.test(line) ? "writing" : /^(Reading|Checking)/.test(line) ? "reading" : "searching");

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

/** @param {{ life: Life, files: BoxFile[], model?: import("../panels/index.js").Model }} props @returns {View} */
export function Stage({ life, files, model }) {
  // A silence is news that nothing announces.
  useTick(2000);
  const { crab, alert, url } = life;
  const { genome, name, state, location: place } = crab;
  const activity = life.progress ? actOf(life.progress) : life.draft ? null : (life.call?.activity ?? null);
  const now = wallClock();
  const canvas = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  const room = useRef(/** @type {ReturnType<typeof createRoom> | null} */ (null));
  useLayoutEffect(() => {
    const onOpenWork = (/** @type {string} */ path) => (location.hash = link(crab.id, "work", path));
    if (canvas.current) room.current = createRoom(canvas.current, { onOpenWork });
    wearAsIcon(genome);
    return () => room.current?.destroy();
  }, []);
  useLayoutEffect(() => {
    room.current?.update({ genome, name, state, activity, location: place, alert, now, works: works(files) });
  }, [genome, name, state, activity, place, alert, files, now.getTime()]);

  /** @param {string} route @param {boolean} on */
  const turn = (route, on) => post(`${url}/${route}`, { on });
  const showRoom = () =>
    post(`${url}/snapshot`, { image: room.current?.snapshot() }).then(() => toast(`${name} will see this picture of its room when it next thinks.`));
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
        ${life.isBusy && html`<${Action} icon="stop" title="End what it is doing now" act=${() => post(`${url}/stop`)}><span>Stop</span><//>`}
        <${Action} icon="focus" aria-pressed=${crab.focus_mode} title="Work only on what you have given it" act=${() => turn("focus", !crab.focus_mode)}>
          <span>Focus</span>
        <//>
        <${Action} icon=${crab.paused ? "play" : "pause"} class=${crab.paused ? "primary" : ""} act=${() => turn("pause", !crab.paused)}>
          <span>${crab.paused ? "Resume" : "Pause"}</span>
        <//>
        ${model?.sees_images && html`<${Action} icon="camera" title="Show it a picture of its room" act=${showRoom}><span>Snapshot</span><//>`}
      </div>
    </div>
    <${Trouble} life=${life} model=${model} />
    <div class="about"><${Traits} crab=${crab} /></div>
  </section>`;
}
