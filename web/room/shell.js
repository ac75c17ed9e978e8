// From a genome to a shell. The choices are picked from lists, so no genome can make an ugly one.
import { BLUE, CORAL, GOLD, GREEN, INK, PINK, SAND, SLATE, TEAL, VIOLET } from "./palette.js";
import { Pixels, clamp } from "./pixels.js";

const RAMPS = { blue: BLUE, coral: CORAL, cream: SAND, gold: GOLD, green: GREEN, pink: PINK, slate: SLATE, teal: TEAL, violet: VIOLET };

/** Ground and markings. No ground is coral, which is the crab's own colour. @type {[keyof RAMPS, keyof RAMPS][]} */
// prettier-ignore
const COLOURS = [
  ["teal", "cream"], ["teal", "gold"], ["teal", "pink"], ["blue", "cream"], ["blue", "gold"], ["blue", "pink"],
  ["violet", "cream"], ["violet", "gold"], ["violet", "teal"], ["violet", "pink"], ["pink", "cream"], ["pink", "violet"],
  ["gold", "cream"], ["gold", "teal"], ["green", "cream"], ["green", "gold"], ["cream", "coral"], ["cream", "blue"],
  ["cream", "teal"], ["cream", "violet"], ["slate", "gold"], ["slate", "pink"], ["blue", "teal"], ["cream", "pink"],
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
  const pattern = pick(/** @type {(keyof PATTERNS)[]} */ (Object.keys(PATTERNS)));
  return { ground, markings, pattern, shape: pick(SHAPES), repeats: pick([8, 10, 12]) };
}

/** The shell's two ramps. @param {Shell} shell */
export const rampsOf = (shell) => [RAMPS[shell.ground], RAMPS[shell.markings]];

/** @param {Shell} shell @param {number} along @param {number} across @param {number} light -1 to 1 */
function surface(shell, along, across, light) {
  const name = PATTERNS[shell.pattern](along, across) ? shell.markings : shell.ground;
  const lift = name === "cream" ? 1 : name === shell.markings && shell.ground !== "cream" ? 0.6 : 0;
  return RAMPS[name][clamp(Math.round(2.1 + lift + light * 1.35), 1, 4)];
}

/** A coil seen from the side, its mouth at the lower right. @param {Shell} shell @param {number} size */
function coil(shell, size) {
  /** The radius of the seam after so many turns. @param {number} turns */
  const seam = (turns) => size * Math.max(0, turns / 2.5) ** 1.25;
  return new Pixels(-18, -18, 36, 36).fill((x, y) => {
    const radius = Math.hypot(x + 0.5, y + 0.5);
    const angle = Math.atan2(y + 0.5, x + 0.5);
    let turns = fraction(-angle / (2 * Math.PI) + 0.05 - 0.5) - 0.25;
    while (seam(turns) < radius) turns += 1;
    if (turns > 2.75) return 0;
    const inner = seam(turns - 1);
    if (turns < 1.75 && seam(turns) - radius < 1) return RAMPS[shell.ground][0];
    const across = (radius - inner) / (seam(turns) - inner);
    const sunward = Math.cos(angle + 2.1);
    const light = sunward * (across - 0.3) * 1.3 + 0.35 - Math.abs(across - 0.5) * 0.9 - y / 50;
    return surface(shell, turns * (turns > 1.75 ? shell.repeats : shell.repeats * 0.6), across, light);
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
    return surface(shell, (Math.asin(u) * wide * shell.repeats) / 75, across, light);
  });
}

/** The shell about its own centre. @param {Shell} shell */
export function drawShell(shell) {
  const [ground, markings] = rampsOf(shell);
  const pixels = new Pixels(-24, -26, 44, 44);
  /** @param {number[][]} whorls */
  const spire = (...whorls) => whorls.forEach((whorl) => pixels.stamp(swelling(shell, whorl).outlined(ground[0])));
  if (shell.shape === "whelk") {
    spire([2, 3, 14, 11], [-4.5, -6, 10, 5.5], [-8.5, -11.5, 6.5, 3.8], [-11.5, -15.5, 3, 3]);
    return pixels.fill((x, y, under) => (under === ground[0] && touchesAir(pixels, x, y) ? INK : 0));
  }
  if (shell.shape === "turban") spire([-11, -14.5, 2.5, 3], [-8.5, -11, 5.5, 3.5], [-5, -6.5, 9.5, 5]);
  if (shell.shape === "star") {
    for (let angle = -0.9; angle > -4.2; angle -= 0.62) {
      const reach = 16.8 + angle * 0.1;
      for (const side of [-0.2, -0.1, 0, 0.1, 0.2]) {
        const [x, y] = [Math.cos(angle + side) * 11, Math.sin(angle + side) * 11];
        pixels.line(x, y, Math.cos(angle) * reach, Math.sin(angle) * reach, markings[side > 0 ? 3 : 4]);
      }
    }
  }
  const body = coil(shell, shell.shape === "moon" ? 15 : 13.5).outlined(ground[0]);
  pixels.stamp(body, 0, shell.shape === "moon" ? 0 : 1);
  return pixels.fill((x, y, under) => (under === ground[0] && touchesAir(pixels, x, y) ? INK : 0));
}

/** @param {Pixels} pixels @param {number} x @param {number} y */
function touchesAir({ data, left, top, width }, x, y) {
  const at = (y - top) * width + x - left;
  return !(data[at - 1] && data[at + 1] && data[at - width] && data[at + width]);
}
