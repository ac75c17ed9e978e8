// Puts a frame together. Whatever holds still for a minute is drawn once and kept.
import { drawCrab } from "./crab.js";
import { applyLight, daylightAt, lightMap } from "./daylight.js";
import { drawShadows, furniture } from "./furniture.js";
import { HEIGHT, WIDTH } from "./layout.js";
import { GOLD, SHADOW } from "./palette.js";
import { Pixels, noise, wash } from "./pixels.js";
import { PARCEL, poseOf } from "./poses.js";
import { drawChosen, drawShelf, shelve } from "./shelf.js";
import { drawShell, shellOf } from "./shell.js";
import { drawSign } from "./signs.js";
import { drawSky, drawView } from "./sky.js";
import { WINDOW_DRESSING, drawWalls, isGlass } from "./walls.js";

/** @import { Behaviour, Scene } from "./behaviour.js" */
/** @import { Piece } from "./furniture.js" */
/** @import { Book } from "./shelf.js" */

/** @param {Scene} scene @param {Date} now */
function drawStill({ genome, name, works }, now) {
  const daylight = daylightAt(now);
  const books = shelve(works);
  const room = drawWalls(name, now, daylight.lamps);
  drawShelf(room, books, works.length - books.length);
  drawShadows(room);
  return { daylight, room, sky: drawSky(daylight), gains: lightMap(daylight), shell: drawShell(shellOf(genome)) };
}

/** @param {Behaviour} crab @param {Pixels} shell @param {number} tick @returns {Piece[]} */
function crabPieces({ act, walking, facing, location, position }, shell, tick) {
  const { x, y, height } = position;
  const { body, hands } = drawCrab(shell, poseOf(walking ? "walking" : act, tick));
  const reach = !walking && (location === "desk" || location === "bed" || act === "watering") ? 10 : 0;
  return [
    { depth: y, draw: (frame) => frame.oval(x - 21, y - 5, 42, 8, SHADOW).stamp(body, x, y - height, facing) },
    { depth: y + reach, draw: (frame) => frame.stamp(hands, x, y - height, facing) },
  ];
}

/** Dust that drifts in the sunlight. @param {Pixels} frame @param {number} tick */
function drawMotes(frame, tick) {
  for (let mote = 0; mote < 7; mote++) {
    const age = (noise(mote) + tick / 160) % 1;
    frame.dot(
      96 + noise(mote, 1) * 56 + Math.sin(age * 7 + mote) * 3,
      78 + noise(mote, 2) * 22 + age * 16,
      wash(GOLD[4], Math.sin(age * Math.PI) * 0.7),
    );
  }
}

export class Painter {
  #frame = new Pixels(0, 0, WIDTH, HEIGHT);
  #key = "";
  /** @type {ReturnType<typeof drawStill> | undefined} */ #still;

  /** @param {Scene} scene @param {Behaviour} crab @param {number} tick tenths of a second @param {Book} [chosen] */
  paint(scene, crab, tick, chosen) {
    const now = scene.now ?? new Date();
    const { genome, name, works } = scene;
    const key = JSON.stringify([
      genome,
      name,
      now.getHours(),
      now.getMinutes(),
      works.length,
      shelve(works).map((book) => [book.style, book.y]),
    ]);
    if (!this.#still || key !== this.#key) [this.#key, this.#still] = [key, drawStill(scene, now)];
    const { daylight, room, sky, gains, shell } = this.#still;
    const frame = this.#frame;

    frame.data.set(room.data);
    drawView(sky, daylight, tick).fill((x, y, colour) => (isGlass(x, y) && frame.dot(x, y, colour), 0));
    frame.stamp(WINDOW_DRESSING);
    if (scene.alert && (crab.walking || crab.act !== "alert")) frame.stamp(PARCEL, 124, 71);
    if (chosen) drawChosen(frame, chosen);

    const pieces = furniture({
      act: crab.walking ? undefined : crab.act,
      tucked: crab.position.perched,
      lit: daylight.lamps,
      tick,
    });
    pieces.push(...crabPieces(crab, shell, tick));
    pieces.sort((a, b) => a.depth - b.depth).forEach((piece) => piece.draw(frame));
    applyLight(frame, gains);
    if (!daylight.lamps) drawMotes(frame, tick);
    drawSign(frame, crab, tick);
    return frame;
  }
}
