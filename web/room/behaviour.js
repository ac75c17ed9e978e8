// What the crab is seen to do. The real crab can run ten tools in a second; this one takes its time.
import { isNight } from "./daylight.js";
import { PLACES } from "./layout.js";
import { cycle } from "./pixels.js";
import { distance, findPath } from "./walking.js";

/** @import { Point } from "./pixels.js" */
/** @import { Location, Place } from "./layout.js" */

/**
 * @typedef {object} Scene
 * @property {string} genome
 * @property {string} name
 * @property {string} state a `State` of the API, such as "thinking"
 * @property {string | null} [activity] the `Activity` of the tool that is running
 * @property {string} location the `Location` that the crab chose
 * @property {boolean} [alert] whether a dropped file waits to be read
 * @property {{path: string, size: number}[]} works oldest first
 * @property {Date} [now] the time of day to show, if not the clock's
 */

/** Each act in words, and where it belongs. @satisfies {Record<string, {says: string, at?: Location}>} */
const ACTS = {
  idle: { says: "is taking it easy" },
  thinking: { says: "is thinking" },
  searching: { says: "is searching with a spyglass", at: "window" },
  reading: { says: "is reading", at: "bookshelf" },
  remembering: { says: "is remembering", at: "bookshelf" },
  coding: { says: "is coding", at: "desk" },
  writing: { says: "is writing", at: "desk" },
  working: { says: "is working", at: "desk" },
  reflecting: { says: "is reflecting", at: "window" },
  planning: { says: "is planning over a chart", at: "rug" },
  listening: { says: "is listening for your answer", at: "rug" },
  talking: { says: "is talking to you", at: "rug" },
  alert: { says: "has noticed a new file" },
  watering: { says: "is resting, and waters the leaves", at: "plant" },
  gazing: { says: "is resting, and watches the sea", at: "window" },
  napping: { says: "is resting, and takes a nap", at: "bed" },
  sleeping: { says: "is sleeping", at: "bed" },
};

/** @typedef {keyof typeof ACTS} Act */

/** @type {Record<Location, string>} */
const WHERE = {
  desk: "at the desk",
  bookshelf: "by the bookshelf",
  window: "at the window",
  plant: "by the plant",
  bed: "in bed",
  rug: "on the rug",
};

/** @type {Act[]} */
const POTTERING = ["watering", "idle", "gazing", "napping"];
/** These give way at once to anything else. @type {Act[]} */
const PASTIMES = [...POTTERING, "thinking", "sleeping"];
/** These cut in, because the owner is waiting to see them. @type {Act[]} */
const URGENT = ["alert", "listening", "sleeping"];

const LINGER_MS = 2400;
/** After an errand it thinks on the spot for a while, or it would run to and fro between tools. */
const STAY_MS = 8000;
const POTTER_MS = 18000;
const HOP_MS = 600;
const PIXELS_PER_MS = 0.055;
/** A longer backlog would show stale news, so the oldest is dropped. */
const MAX_BACKLOG = 2;

/** @param {string | null | undefined} name @returns {name is Act} */
const isAct = (name) => Object.hasOwn(ACTS, name ?? "");

/** @param {Scene} scene @param {number} time @returns {Act} */
function actOf({ state, activity, now = new Date() }, time) {
  if (state === "paused") return "sleeping";
  if (state === "resting") return isNight(now) ? "sleeping" : cycle(POTTERING, time / POTTER_MS);
  if (state !== "listening" && isAct(activity)) return activity;
  return isAct(state) ? state : "idle";
}

/** Times are milliseconds on any steady clock. */
export class Behaviour {
  /** @type {Act} */ act = "idle";
  /** @type {Location} */ location = "rug";
  facing = 1;
  /** @type {Point} */ #floor = PLACES.rug.stand;
  /** @type {Point[]} */ #path = [];
  /** @type {Point | undefined} */ #perch;
  /** How far it is from the floor (0) to its perch (1). */
  #hop = 0;
  /** @type {Act[]} */ #backlog = [];
  #shownFor = 0;
  #sinceErrand = Infinity;
  /** Whether it has chosen a location and not yet gone there. */
  #summoned = false;
  #scene;
  #time;

  /** Starts in place, with no walk. @param {Scene} scene @param {number} time */
  constructor(scene, time) {
    this.#scene = scene;
    this.#time = time;
    this.#begin(scene.alert ? "alert" : actOf(scene, time));
    this.#move(Infinity);
  }

  /** @param {Scene} scene */
  notice(scene) {
    const [before, act] = [this.#scene, actOf(scene, this.#time)];
    this.#scene = scene;
    this.#summoned ||= scene.location !== before.location;
    if (scene.alert && !before.alert) return this.#begin("alert");
    if (act === actOf(before, this.#time)) return;
    if (URGENT.includes(act) && this.act !== "alert") {
      this.#backlog = [];
      this.#begin(act);
    } else if (![...PASTIMES, ...URGENT, ...this.#backlog, this.act].includes(act)) {
      this.#backlog = [...this.#backlog, act].slice(-MAX_BACKLOG);
    }
  }

  /** @param {number} time @param {boolean} still whether to arrive without walking */
  advance(time, still) {
    const elapsed = time - this.#time;
    this.#time = time;
    if (!this.walking) this.#shownFor += elapsed;
    this.#sinceErrand = PASTIMES.includes(this.act) || this.act === "alert" ? this.#sinceErrand + elapsed : 0;
    if (PASTIMES.includes(this.act) || this.#shownFor >= LINGER_MS) {
      this.#begin(this.#backlog.shift() ?? actOf(this.#scene, time));
    }
    this.#move(still ? Infinity : elapsed);
  }

  get walking() {
    return this.#path.length > 0 || this.#hop !== (this.#place.perch ? 1 : 0);
  }

  /** Where its feet are, and how high it has jumped above that. */
  get position() {
    const [from, to, hop] = [this.#floor, this.#perch ?? this.#floor, this.#hop];
    return {
      x: Math.round(from[0] + (to[0] - from[0]) * hop),
      y: Math.round(from[1] + (to[1] - from[1]) * hop),
      height: Math.round(56 * hop * (1 - hop)),
      perched: hop === 1,
    };
  }

  get description() {
    return `${this.#scene.name} the hermit crab ${ACTS[this.act].says} ${WHERE[this.location]}.`;
  }

  /** @returns {Place} */
  get #place() {
    return PLACES[this.location];
  }

  /** @param {Act} act */
  #begin(act) {
    const chosen = Object.hasOwn(PLACES, this.#scene.location) ? /** @type {Location} */ (this.#scene.location) : "rug";
    const { at } = /** @type {{at?: Location}} */ (ACTS[act]);
    if (!at && this.#summoned) [this.#summoned, this.#sinceErrand] = [false, Infinity];
    const location = at ?? (this.#sinceErrand < STAY_MS ? this.location : chosen);
    if (act !== this.act) this.#shownFor = 0;
    this.act = act;
    if (location === this.location) return;
    this.location = location;
    this.#path = findPath(this.#floor, this.#place.stand);
  }

  /** @param {number} elapsed */
  #move(elapsed) {
    if (this.#path.length && this.#hop > 0) {
      this.#hop = Math.max(0, this.#hop - elapsed / HOP_MS);
      if (elapsed < HOP_MS) return;
    }
    for (let reach = elapsed * PIXELS_PER_MS; this.#path.length;) {
      const [from, to] = [this.#floor, this.#path[0]];
      const gap = distance(from, to);
      if (Math.abs(to[0] - from[0]) > 2) this.facing = Math.sign(to[0] - from[0]);
      if (gap > reach) {
        this.#floor = [from[0] + ((to[0] - from[0]) * reach) / gap, from[1] + ((to[1] - from[1]) * reach) / gap];
        return;
      }
      reach -= gap;
      this.#floor = to;
      this.#path.shift();
    }
    this.#perch = this.#place.perch;
    if (this.#perch) this.#hop = Math.min(1, this.#hop + elapsed / HOP_MS);
    if (!this.walking) this.facing = this.#place.facing;
  }
}
