// @ts-nocheck
import assert from "node:assert/strict";
import { test } from "node:test";

import { Behaviour } from "../room/behaviour.js";
import { FLOOR, FOOTPRINTS, PLACES, WIDTH } from "../room/layout.js";
import { drawLetters } from "../room/letters.js";
import { Painter } from "../room/painter.js";
import { portrait } from "../room/portrait.js";
import { MAX_BOOKS, bookAt, shelve } from "../room/shelf.js";
import { shellOf } from "../room/shell.js";
import { findPath } from "../room/walking.js";

const at = (hour) => new Date(2026, 5, 1, hour);
const genome = (number) => number.toString(16).padStart(64, "0");
const works = (count) =>
  Array.from({ length: count }, (_, index) => ({ path: `notes/${index}.md`, size: index * 300 }));
const scene = (changes) => ({
  genome: genome(1),
  name: "Coral",
  state: "thinking",
  activity: null,
  location: "rug",
  alert: false,
  works: [],
  now: at(12),
  ...changes,
});
const fingerprint = (pixels) => pixels.data.reduce((hash, colour) => (Math.imul(hash, 31) + colour) | 0, 0);
const paint = (shown, painter = new Painter()) => painter.paint(shown, new Behaviour(shown, 0), 0);

/** What is seen, ten times a second, after a burst of changes that takes no time. */
function watch(first, burst, { seconds = 30, still = false } = {}) {
  const crab = new Behaviour(scene(first), 0);
  burst.forEach((changes) => crab.notice(scene(changes)));
  return Array.from({ length: seconds * 10 }, (_, tick) => {
    crab.advance(tick * 100, still);
    return { seen: crab.walking ? "walking" : `${crab.act} ${crab.location}`, ...crab.position };
  });
}
const stops = (frames) =>
  frames.map(({ seen }) => seen).filter((seen, index, all) => seen !== "walking" && seen !== all[index - 1]);

function assertClear([x, y]) {
  assert.ok(x >= FLOOR.left && x <= FLOOR.right && y >= FLOOR.top && y <= FLOOR.bottom, `${x},${y} is off the floor`);
  for (const [name, box] of Object.entries(FOOTPRINTS)) {
    assert.ok(
      x + 18 < box.left || x - 18 > box.right || y < box.top || y > box.bottom,
      `${x},${y} touches the ${name}`,
    );
  }
}

/** The points along a path, which must end at `to`. */
function walk(from, to) {
  const path = findPath(from, to);
  assert.deepEqual(path.at(-1), to);
  return path.flatMap((end, leg) => {
    const start = path[leg - 1] ?? from;
    return Array.from({ length: 41 }, (_, step) =>
      start.map((value, axis) => value + ((end[axis] - value) * step) / 40),
    );
  });
}

test("every place is reached without touching furniture, even after a change of mind", () => {
  const stands = Object.values(PLACES).map(({ stand }) => stand);
  for (const from of stands) {
    for (const to of stands) {
      const points = walk(from, to);
      points.forEach(assertClear);
      stands.forEach((other, index) =>
        walk(points[Math.floor((points.length * index) / 6)], other).forEach(assertClear),
      );
    }
  }
});

test("a genome always gives the same shell, in either letter case", () => {
  assert.deepEqual(shellOf("ab".repeat(32)), {
    ground: "green",
    markings: "pink",
    pattern: "ribbon",
    shape: "star",
    repeats: 10,
  });
  assert.deepEqual(shellOf("AB".repeat(32)), shellOf("ab".repeat(32)));
});

test("genomes that differ in their last digits give many different crabs, none cut off by the frame", () => {
  const pictures = Array.from({ length: 100 }, (_, number) => portrait(genome(number), 1));
  assert.ok(new Set(pictures.map(fingerprint)).size > 90);
  for (const { data, width } of pictures) {
    assert.ok(
      data.every((colour, index) => !colour || (index >= width && index % width > 0 && index % width < width - 1)),
    );
  }
});

test("the egg changes at every stage of hatching", () => {
  const stages = Array.from({ length: 11 }, (_, stage) => fingerprint(portrait(genome(1), stage / 10)));
  assert.equal(new Set(stages).size, stages.length);
});

test("an activity that lasts no time is shown for two seconds where it belongs", () => {
  const frames = watch({}, [{ activity: "coding" }, {}]);
  assert.deepEqual(stops(frames), ["coding desk", "thinking desk", "thinking rug"]);
  assert.ok(frames.filter(({ seen }) => seen === "coding desk").length >= 20);
});

test("a long burst of activities keeps only the newest", () => {
  const burst = ["coding", "writing", "reading", "searching", null].map((activity) => ({ activity }));
  assert.deepEqual(stops(watch({}, burst)), [
    "reading bookshelf",
    "searching window",
    "thinking window",
    "thinking rug",
  ]);
});

test("listening and a dropped file do not wait their turn", () => {
  assert.deepEqual(stops(watch({}, [{ activity: "coding" }, { state: "listening" }])), ["listening rug"]);
  assert.deepEqual(stops(watch({}, [{ alert: true }, {}])), ["alert rug", "thinking rug"]);
});

test("it goes to the location that it chose, straight after its errand", () => {
  assert.deepEqual(stops(watch({}, [{ activity: "coding" }, { location: "plant" }])), [
    "coding desk",
    "thinking plant",
  ]);
});

test("it hops into bed and out again, and never jumps across the room", () => {
  const [asleep, awake] = [watch({}, [{ state: "paused" }]), watch({ state: "paused" }, [{ location: "desk" }])];
  assert.deepEqual([asleep.at(-1).perched, awake.at(-1).perched], [true, false]);
  for (const frames of [asleep, awake]) {
    frames
      .slice(1)
      .forEach(({ x, y }, before) => assert.ok(Math.hypot(x - frames[before].x, y - frames[before].y) < 16));
  }
});

test("resting, it potters by day and sleeps by night", () => {
  const rest = (hour) => stops(watch({ state: "resting", now: at(hour) }, [], { seconds: 70 }));
  assert.deepEqual(rest(12), ["watering plant", "idle rug", "gazing window", "napping bed"]);
  assert.deepEqual(rest(23), ["sleeping bed"]);
});

test("with reduced motion it never walks", () => {
  const frames = watch({ state: "paused" }, [{ activity: "writing" }, { state: "paused" }, { activity: "reading" }], {
    still: true,
  });
  assert.deepEqual(new Set(frames.map(({ seen }) => seen)), new Set(["reading bookshelf"]));
});

test("a state, activity or location that it does not know leaves it idle on the rug", () => {
  const crab = new Behaviour(scene({ state: "dancing", activity: "constructor", location: "attic" }), 0);
  assert.equal(crab.description, "Coral the hermit crab is taking it easy on the rug.");
});

test("the shelf keeps the newest works, and each can be pointed at", () => {
  const books = shelve(works(100));
  assert.deepEqual(
    books.map(({ path }) => path),
    works(100)
      .slice(-MAX_BOOKS)
      .map(({ path }) => path),
  );
  books.forEach((book) => assert.equal(bookAt(books, book.x + 2, book.y + 2), book));
  assert.equal(bookAt(books, 128, 140), undefined);
});

test("the name on the wall loses accents and later words, never letters", () => {
  const spell = (name) => drawLetters(name, 44, 1);
  assert.deepEqual(spell("Zoë"), spell("ZOE"));
  assert.deepEqual(spell("Captain Barnaclebottom"), spell("Captain"));
  assert.deepEqual([spell("やどかり"), spell("Barnaclebottom"), spell("")], [undefined, undefined, undefined]);
});

test("every state, activity and hour gives its own whole picture, and nothing stale is kept", () => {
  const scenes = [
    ...["idle", "thinking", "reflecting", "planning", "listening", "resting", "paused"].map((state) => ({ state })),
    ...["searching", "reading", "writing", "coding", "remembering", "talking", "working"].map((activity) => ({
      activity,
    })),
    ...[6, 19, 23].map((hour) => ({ now: at(hour) })),
    ...[1, MAX_BOOKS, 500].map((count) => ({ works: works(count) })),
    { alert: true },
    { genome: genome(2) },
    { name: "Pearl" },
  ].map(scene);
  const painter = new Painter();
  const pictures = scenes.map((shown) => {
    const frame = paint(shown, painter);
    assert.ok(frame.width === WIDTH && frame.data.every(Boolean));
    return fingerprint(frame);
  });
  assert.equal(new Set(pictures).size, scenes.length);
  assert.equal(fingerprint(paint(scenes[0], painter)), pictures[0]);
});
