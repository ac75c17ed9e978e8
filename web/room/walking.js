// Shortest paths round the furniture, from corner to corner of the room that the crab needs.
import { FLOOR, FOOTPRINTS } from "./layout.js";

/** @import { Point } from "./pixels.js" */
/** @import { Box } from "./layout.js" */

const HALF_WIDTH = 20;
const HALF_DEPTH = 4;

const OBSTACLES = Object.values(FOOTPRINTS).map(({ left, top, right, bottom }) => ({
  left: left - HALF_WIDTH,
  top: top - HALF_DEPTH,
  right: right + HALF_WIDTH,
  bottom: bottom + HALF_DEPTH,
}));

const CORNERS = OBSTACLES.flatMap(({ left, top, right, bottom }) =>
  [left - 1, right + 1].flatMap((x) => [top - 1, bottom + 1].map((y) => /** @type {Point} */ ([x, y]))),
).filter(([x, y]) => x >= FLOOR.left && x <= FLOOR.right && y >= FLOOR.top && y <= FLOOR.bottom);

/** @param {Point} from @param {Point} to */
export const distance = (from, to) => Math.hypot(to[0] - from[0], to[1] - from[1]);

/** @param {Point} from @param {Point} to @param {Box} box */
function crosses(from, to, box) {
  const spans = [
    [box.left, box.right],
    [box.top, box.bottom],
  ].map((edges, axis) => edges.map((edge) => (edge - from[axis]) / (to[axis] - from[axis])));
  return (
    Math.max(0, ...spans.map((span) => Math.min(...span))) < Math.min(1, ...spans.map((span) => Math.max(...span)))
  );
}

/** The turning points after `from`, ending at `to`; none if there is no way. @param {Point} from @param {Point} to @returns {Point[]} */
export function findPath(from, to) {
  const unreached = new Set([to, ...CORNERS]);
  const routes = [{ end: from, length: 0, path: /** @type {Point[]} */ ([]) }];
  for (let route; (route = routes.sort((a, b) => b.length - a.length).pop());) {
    const { end, length, path } = route;
    if (path.at(-1) === to) return path;
    if (path.length && !unreached.delete(end)) continue;
    for (const next of unreached) {
      if (OBSTACLES.some((box) => crosses(end, next, box))) continue;
      routes.push({ end: next, length: length + distance(end, next), path: [...path, next] });
    }
  }
  return [];
}
