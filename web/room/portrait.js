// The crab alone, or the egg that it comes from.
import { drawCrab } from "./crab.js";
import { INK, SAND, WHITE, flat } from "./palette.js";
import { Pixels, band, clamp, cycle } from "./pixels.js";
import { drawShell, rampsOf, shellOf } from "./shell.js";

/** @import { Shell } from "./shell.js" */

/** How far the egg has got when its top comes off. */
const PEEKING = 0.75;
const EYE = flat(".wwww. wwkkww wkwkkw wkkkkw wwkkww .wwww.");

/** x, y and size. */
// prettier-ignore
const SPECKLES = [
  [2, -32, 5], [-11, -17, 6], [5, -13, 7], [-4, -7, 4],
  [8, -24, 4], [-6, -28, 3], [-2, -16, 3],
];

/** The height of the crack that runs round the egg. @param {number} x */
const crackAt = (x) => -21 + cycle([0, 1, 2, 3, 2, 1, 0, -1, 0, 1, 2, 1], x);

/** @param {Shell} shell */
function drawEgg(shell) {
  const [ground, markings] = rampsOf(shell);
  const spots = shell.ground === "cream" ? markings : ground;
  const egg = new Pixels(-15, -37, 30, 37).fill((x, y) => {
    const down = (y + 19) / 18.5;
    if (Math.hypot((x + 0.5) / (14 + down * 2.4), down) > 1) return 0;
    return cycle([WHITE, SAND[4], SAND[4], SAND[3], SAND[2]], Math.min(4, band(Math.hypot(x + 5, y + 26) / 5.6, x, y)));
  });
  SPECKLES.forEach(([x, y, size]) =>
    egg.oval(x, y, size, size - 1, (atX, atY, under) => under && spots[atX + atY > -8 ? 2 : 3]),
  );
  return egg;
}

/** @param {Pixels} picture @param {Shell} shell @param {number} hatched */
function drawHatching(picture, shell, hatched) {
  const egg = drawEgg(shell);
  const wobble = cycle([0, 1, 0, -1], hatched * 61);
  /** @param {boolean} upper */
  const half = (upper) =>
    new Pixels(egg.left, egg.top, egg.width, egg.height)
      .fill((x, y) => (y < crackAt(x) === upper ? egg.data[(y - egg.top) * egg.width + x - egg.left] : 0))
      .outlined(INK);
  if (hatched >= PEEKING) {
    const gap = Math.round(8 + (hatched - PEEKING) * 12);
    picture.rect(-12, -22 - gap, 24, gap + 6, INK);
    [-4, 4].forEach((x) => picture.stamp(EYE, x + wobble, -17 - (gap >> 1)));
    picture.stamp(half(false)).stamp(half(true), wobble, -gap);
    return;
  }
  const crack = (/** @type {number} */ _x, /** @type {number} */ _y, /** @type {number} */ under) => under && INK;
  for (let x = -15; x < -15 + (hatched / PEEKING) * 31; x++) {
    egg.dot(x, crackAt(x), crack);
    if (x % 9 === 0) egg.line(x, crackAt(x), x + 2, crackAt(x) + (x ? 5 : -5), crack);
  }
  picture.stamp(egg.outlined(INK), wobble);
}

/** A square picture on a clear ground. @param {string} genome @param {number} hatched 0 to 1 */
export function portrait(genome, hatched) {
  const shell = shellOf(genome);
  const picture = new Pixels(-29, -50, 58, 58);
  if (hatched < 1) {
    drawHatching(picture, shell, clamp(hatched, 0, 1));
    return picture;
  }
  const { body, hands } = drawCrab(drawShell(shell), { mouth: "grin", big: [20, -12] });
  return picture.stamp(body).stamp(hands);
}
