// Every ramp runs from shadow to highlight; shadows lean to plum and highlights to yellow.
import { Pixels, SOLID, wash } from "./pixels.js";

/** @param {number[]} colours */
export const ramp = (...colours) => colours.map((colour) => colour | SOLID);

export const [INK, WHITE] = ramp(0x38213a, 0xfffdf5);
export const WOOD = ramp(0x573340, 0x7c4a42, 0xa3684a, 0xc88d58, 0xe6b577);
export const SAND = ramp(0x94705f, 0xb9967a, 0xdcc09b, 0xf2dfb9, 0xfff3d9);
export const TEAL = ramp(0x24485c, 0x2d6c79, 0x449597, 0x76bfb0, 0xb7e3cd);
export const CORAL = ramp(0x8a2c48, 0xcb4549, 0xf26f50, 0xff9c6e, 0xffcb9e);
export const GOLD = ramp(0x8c5534, 0xc6842f, 0xedb040, 0xffd866, 0xfff2ae);
export const GREEN = ramp(0x1f4746, 0x2e704e, 0x4e9d54, 0x88c664, 0xc8e68c);
export const BLUE = ramp(0x282d5c, 0x364e8c, 0x4d7cc0, 0x83b3e6, 0xc6e4f7);
export const VIOLET = ramp(0x453069, 0x6c4c9b, 0x9a76c6, 0xc5a5e3, 0xeadaf7);
export const PINK = ramp(0x853a68, 0xc05c88, 0xe98ba8, 0xf8b9c6, 0xffe2e2);
export const SLATE = ramp(0x33304a, 0x57536e, 0x87839b, 0xb8b5c6, 0xe2e0e8);

export const SHADOW = wash(VIOLET[0], 0.3);
export const SOFT_SHADOW = wash(VIOLET[0], 0.15);

/** The letters that sprites are written in. @type {Record<string, number>} */
// prettier-ignore
const LETTERS = {
  k: INK, w: WHITE,
  c: SAND[4], C: SAND[3], d: SAND[2], D: SAND[1],
  R: CORAL[0], r: CORAL[1], o: CORAL[2], O: CORAL[3], f: CORAL[4],
  U: GOLD[1], Y: GOLD[2], y: GOLD[3], u: GOLD[4],
  G: GREEN[1], g: GREEN[2], l: GREEN[3],
  B: BLUE[1], b: BLUE[2], s: BLUE[3], S: BLUE[4],
  T: TEAL[1], t: TEAL[2], m: TEAL[3], M: TEAL[4],
  V: VIOLET[1], v: VIOLET[2], x: VIOLET[3],
  Q: PINK[1], P: PINK[2], p: PINK[3], q: PINK[4],
  N: WOOD[1], n: WOOD[2], h: WOOD[3], H: WOOD[4],
  E: SLATE[1], e: SLATE[2], i: SLATE[3], I: SLATE[4],
};

/** A sprite from rows of letters, with its origin at the middle of its foot. @param {string} text */
export function flat(text) {
  const rows = text.trim().split(/\s+/);
  const width = Math.max(...rows.map((row) => row.length));
  const pixels = new Pixels(-(width >> 1), -rows.length, width, rows.length);
  return pixels.fill((x, y) => LETTERS[rows[y - pixels.top][x - pixels.left]] ?? 0);
}

/** The same, outlined. @param {string} text */
export const sprite = (text, outline = INK) => flat(text).outlined(outline);
