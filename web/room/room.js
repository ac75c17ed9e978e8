// The room on a canvas: all that the page needs to import.
//
// Give each canvas its width in CSS and leave its height automatic; the room is 256 by 176 and a portrait
// is square. While the pointer is on a book, the room's canvas has the attribute `data-on-book`.
import { Behaviour } from "./behaviour.js";
import { Books } from "./books.js";
import { partOfDay } from "./daylight.js";
import { HEIGHT, WIDTH } from "./layout.js";
import { Painter } from "./painter.js";
import { portrait } from "./portrait.js";
import { scaleFor, show } from "./screen.js";

/** @typedef {import("./behaviour.js").Scene} Scene */

const FRAME_MS = 100;
/** With reduced motion, how often to see whether the still has gone stale. */
const STILL_MS = 600;
const SNAPSHOT_SCALE = 3;

/** @param {HTMLCanvasElement} canvas @param {{onOpenWork?: (path: string) => void}} [options] */
export function createRoom(canvas, { onOpenWork = () => {} } = {}) {
  const painter = new Painter();
  const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
  const listeners = new AbortController();
  const { signal } = listeners;
  const books = new Books(canvas, { onOpen: onOpenWork, onChange: wake, signal });
  /** @type {{scene: Scene, crab: Behaviour} | undefined} */
  let current;
  let onScreen = false;
  let watched = false;
  let timer = 0;
  let lastFrame = 0;
  let lastStill = "";

  /** Moves the crab on. Nobody saw what happened while the room was out of sight, so none of it is replayed. */
  function advance() {
    if (!current) return;
    const { scene } = current;
    if (watched) current.crab.advance(performance.now(), reducedMotion.matches);
    else current.crab = new Behaviour(scene, performance.now());
    const count = scene.works.length;
    const label = `${current.crab.description} It is ${partOfDay(scene.now ?? new Date())}, and the shelf holds ${count || "no"} work${count === 1 ? "" : "s"}.`;
    if (canvas.getAttribute("aria-label") !== label) canvas.setAttribute("aria-label", label);
  }

  function frame() {
    if (!current) return;
    lastFrame = performance.now();
    advance();
    watched = true;
    const { scene, crab } = current;
    const scale = scaleFor(canvas, WIDTH);
    const still = reducedMotion.matches
      ? JSON.stringify([scene, crab.description, books.chosen, scale, Math.floor(Date.now() / 60000)])
      : "";
    if (!still || still !== lastStill) {
      show(canvas, painter.paint(scene, crab, still ? 0 : Math.floor(lastFrame / FRAME_MS), books.chosen), scale);
      books.drawLabel();
    }
    lastStill = still;
    timer = window.setTimeout(frame, still ? STILL_MS : FRAME_MS - (performance.now() % FRAME_MS) + 1);
  }

  /** Asks for a frame as soon as the frame rate allows, or for none while the room cannot be seen. */
  function wake() {
    clearTimeout(timer);
    if (document.hidden || !onScreen || signal.aborted) watched = false;
    else timer = window.setTimeout(frame, lastFrame + FRAME_MS - performance.now());
  }

  const sight = new IntersectionObserver((entries) => {
    onScreen = entries[entries.length - 1].isIntersecting;
    wake();
  });
  sight.observe(canvas);
  document.addEventListener("visibilitychange", wake, { signal });
  // Not "img", which would hide the books' buttons from screen readers.
  canvas.setAttribute("role", "group");
  Object.assign(canvas, { width: WIDTH, height: HEIGHT });

  return {
    /** Call it on every change, however brief: the crab lingers on each activity. @param {Scene} next */
    update(next) {
      const scene = { ...next };
      const same = current?.scene.genome === scene.genome && current.scene.name === scene.name;
      current = { scene, crab: current && same ? current.crab : new Behaviour(scene, performance.now()) };
      current.crab.notice(scene);
      books.stock(scene.works);
      advance();
      wake();
    },

    /** The room as a PNG data URL of 768 by 528, even while it is out of sight. */
    snapshot() {
      advance();
      const picture = document.createElement("canvas");
      if (current) show(picture, painter.paint(current.scene, current.crab, 0), SNAPSHOT_SCALE);
      return picture.toDataURL("image/png");
    },

    destroy() {
      listeners.abort();
      sight.disconnect();
      current = undefined;
      wake();
    },
  };
}

/** The crab alone; an egg while `hatched` is under 1. @param {HTMLCanvasElement} canvas @param {string} genome */
export function drawPortrait(canvas, genome, { hatched = 1 } = {}) {
  const picture = portrait(genome, hatched);
  show(canvas, picture, scaleFor(canvas, picture.width));
}
