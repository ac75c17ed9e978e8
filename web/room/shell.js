// From a genome to a shell. The choices are picked from lists, so no genome can make an ugly one.
import { BLUE, CORAL, GOLD, GREEN, INK, PINK, SAND, TEAL, VIOLET } from "./palette.js";
import { Pixels, clamp } from "./pixels.js";

const RAMPS = {
  blue: BLUE,
  coral: CORAL,
  cream: SAND,
  gold: GOLD,
  green: GREEN,
  pink: PINK,
  teal: TEAL,
  violet: VIOLET,
};

/**
 * Ground and markings. No ground is coral, which is the crab's own colour.
 * @type {[keyof typeof RAMPS, keyof typeof RAMPS][]}
 */
// prettier-ignore
const COLOURS = [
  ["teal", "cream"], ["teal", "gold"], ["teal", "pink"], ["blue", "cream"], ["blue", "gold"], ["blue", "pink"],
  ["violet", "cream"], ["violet", "gold"], ["violet", "teal"], ["violet", "pink"], ["pink", "cream"], ["pink", "violet"],
  ["gold", "cream"], ["green", "pink"], ["green", "cream"], ["green", "gold"], ["cream", "coral"], ["cream", "blue"],
  ["cream", "teal"], ["cream", "violet"], ["teal", "coral"], ["pink", "gold"], ["blue", "teal"], ["cream", "pink"],
];

/** @param {number} value */
const fraction = (value) => value - Math.floor(value);

/**
 * Whether a point is marked: `along` counts repeats round the whorl, `across` runs 0 to 1 over it.
 * @satisfies {Record<string, (along: number, across: number) => boolean>}
 */
const PATTERNS = {
  stripes: (along) => fraction(along) < 0.4,
  ribbon: (_along, across) => across > 0.36 && across < 0.66,
  spots: (along, across) => Math.hypot(fraction(along) - 0.5, across - 0.5) < 0.27,
  flames: (along, across) => fraction(along + across * 0.7) < 0.42,
  waves: (along, across) => across < 0.42 + 0.2 * Math.sin(along * 2 * Math.PI),
  patches: (along) => fraction(along / 2) < 0.5,
};

const SHAPES = /** @type {const} */ (["moon", "whelk", "star", "turban"]);

/** @typedef {ReturnType<typeof shellOf>} Shell */

/** Every character counts, and letter case does not. @param {string} genome */
export function shellOf(genome) {
  let hash = 0x811c9dc5;
  for (const character of genome.toLowerCase()) hash = Math.imul(hash ^ character.charCodeAt(0), 0x01000193);
  /** @type {<T>(items: readonly T[]) => T} */
  const pick = (items) => {
    hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + 1;
    return items[(hash >>> 8) % items.length];
  };
  const [ground, markings] = pick(COLOURS);
  const pattern = pick(/** @type {(keyof typeof PATTERNS)[]} */ (Object.keys(PATTERNS)));
  return { ground, markings, pattern, shape: pick(SHAPES), repeats: pick([8, 10, 12]) };
}

/** The shell's two ramps. @param {Shell} shell */
export const rampsOf = (shell) => [RAMPS[shell.ground], RAMPS[shell.markings]];

/** @param {Shell} shell @param {boolean} marked @param {number} light -1 to 1 */
function surface(shell, marked, light) {
  const name = marked ? shell.markings : shell.ground;
  const lift = name === "cream" ? 1.2 : marked && shell.ground !== "cream" ? 0.9 : 0;
  return RAMPS[name][clamp(Math.round(2.1 + lift + light * 1.3), 1, 4)];
}

const TURNS = 3;
/** The direction in which a coil opens, where the crab comes out. */
const MOUTH = 0.35;

/** A coil seen from the side. @param {Shell} shell @param {number} size its radius at the mouth */
function coil(shell, size) {
  /** The radius of the seam after so many turns. @param {number} turns */
  const seam = (turns) => size * Math.max(0, turns / TURNS) ** 1.2;
  return new Pixels(-20, -20, 40, 40).fill((x, y) => {
    const radius = Math.hypot(x + 0.5, y + 0.5);
    const angle = Math.atan2(y + 0.5, x + 0.5);
    let turns = fraction((MOUTH - angle) / (2 * Math.PI));
    while (seam(turns) < radius) turns += 1;
    if (turns > TURNS) return 0;
    const [inner, outer, outermost] = [seam(turns - 1), seam(turns), turns > TURNS - 1];
    if (!outermost && outer - radius < 1 && turns > 0.4) return RAMPS[shell.ground][0];
    const across = (radius - inner) / (outer - inner);
    const light = Math.cos(angle + 2.1) * (across - 0.2) * 0.9 + 0.45 - Math.abs(across - 0.45) * 0.9 - y / 40;
    // The inner whorls are too narrow for a pattern to read.
    return surface(shell, outermost && PATTERNS[shell.pattern](turns * shell.repeats, across), light);
  });
}

/** One swelling of a spire that leans back. @param {Shell} shell @param {number[]} whorl */
function swelling(shell, [centreX, centreY, wide, tall]) {
  return new Pixels(-24, -26, 44, 44).fill((x, y) => {
    const [dx, dy] = [x + 0.5 - centreX, y + 0.5 - centreY];
    const u = (dx * 0.8 - dy * 0.6) / wide;
    const v = (dx * 0.6 + dy * 0.8) / tall;
    if (u * u + v * v > 1) return 0;
    const across = 0.5 + (v + 0.35 * u * u) / 1.7;
    const light = 0.75 - Math.hypot(u - 0.1, v + 0.35) * 1.15;
    return surface(
      shell,
      tall > 4 && PATTERNS[shell.pattern]((Math.asin(u) * wide * shell.repeats) / 85, across),
      light,
    );
  });
}

/** @param {Shell} shell */
function knobs(shell) {
  const pixels = new Pixels(-22, -22, 44, 44);
  for (let knob = 0; knob < 6; knob++) {
    const [angle, reach] = [-1.25 - knob * 0.56, 15 + knob * 0.55];
    for (let side = -0.3; side < 0.31; side += 0.05) {
      const [x, y] = [Math.cos(angle + side) * 10, Math.sin(angle + side) * 10];
      pixels.line(
        x - 0.5,
        y - 0.5,
        Math.cos(angle) * reach - 0.5,
        Math.sin(angle) * reach - 0.5,
        rampsOf(shell)[1][side > 0 ? 4 : 3],
      );
    }
  }
  return pixels;
}

/** The centre and two radii of each whorl. */
// prettier-ignore
const WHELK = [
  [0, 4, 14, 11.5], [-5, -4, 11, 6], [-9, -10, 7, 4.1], [-11.5, -13.5, 4, 2.6],
  [-13.3, -16, 1.5, 2.2],
];

/** The parts of each shape, back to front. @type {Record<Shell["shape"], (shell: Shell) => Pixels[]>} */
const PARTS = {
  moon: (shell) => [coil(shell, 17.5)],
  star: (shell) => [knobs(shell), coil(shell, 15.5)],
  turban: (shell) => [
    swelling(shell, [-12, -16, 1.6, 2.6]),
    swelling(shell, [-10, -13.5, 4, 2.8]),
    swelling(shell, [-7.5, -10.5, 7.5, 3.9]),
    coil(shell, 16.5),
  ],
  whelk: (shell) => WHELK.map((whorl) => swelling(shell, whorl)),
};

/** The shell about its own centre. @param {Shell} shell */
export function drawShell(shell) {
  const seam = RAMPS[shell.ground][0];
  const pixels = new Pixels(-24, -26, 48, 48);
  PARTS[shell.shape](shell).forEach((part) => pixels.stamp(part.outlined(seam)));
  return pixels.fill((x, y, under) => (under === seam && touchesAir(pixels, x, y) ? INK : 0));
}

/** @param {Pixels} pixels @param {number} x @param {number} y */
function touchesAir({ data, left, top, width }, x, y) {
  const at = (y - top) * width + x - left;
  return !(data[at - 1] && data[at + 1] && data[at - width] && data[at + width]);
}
