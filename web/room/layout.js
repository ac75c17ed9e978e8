// The floor plan, in the room's own pixels.

/** @import { Point } from "./pixels.js" */
/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */
/** @typedef {keyof typeof PLACES} Location */

export const WIDTH = 256;
export const HEIGHT = 176;
/** Where the wall meets the floor. */
export const SKIRTING = 90;

/** Where the crab's feet may go. @type {Box} */
export const FLOOR = { left: 28, top: 98, right: 228, bottom: 170 };

/** The floor under each piece of furniture. @satisfies {Record<string, Box>} */
export const FOOTPRINTS = {
  bookshelf: { left: 8, top: 90, right: 62, bottom: 99 },
  desk: { left: 166, top: 110, right: 250, bottom: 127 },
  bed: { left: 6, top: 140, right: 72, bottom: 170 },
  barrel: { left: 71, top: 135, right: 83, bottom: 140 },
  plant: { left: 220, top: 160, right: 242, bottom: 170 },
};

/**
 * The crab walks to `stand`, hops up to `perch` if there is one, and turns to face right (1) or left (-1).
 * @typedef {{stand: Point, perch?: Point, facing: number}} Place
 * @satisfies {Record<string, Place>}
 */
export const PLACES = {
  desk: { stand: [211, 104], facing: -1 },
  bookshelf: { stand: [85, 112], facing: -1 },
  window: { stand: [112, 104], facing: 1 },
  plant: { stand: [186, 164], facing: 1 },
  bed: { stand: [96, 162], perch: [39, 154], facing: 1 },
  rug: { stand: [130, 150], facing: 1 },
};
