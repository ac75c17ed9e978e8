// Capitals five pixels tall, for the name on the wall.
import { Pixels } from "./pixels.js";

/** One base-32 digit a column, with the lowest bit at the top. @type {Record<string, string>} */
// prettier-ignore
const GLYPHS = {
  A: "u5u", B: "vla", C: "ehh", D: "vhe", E: "vlh", F: "v51", G: "eht", H: "v4v", I: "hvh", J: "8gf", K: "v4r", L: "vgg",
  M: "v242v", N: "v24v", O: "ehe", P: "v52", Q: "ehpm", R: "v5q", S: "il9", T: "1v1", U: "vgv", V: "fgf", W: "v848v",
  X: "r4r", Y: "3s3", Z: "plj", 0: "vhv", 1: "ivg", 2: "tln", 3: "hlv", 4: "74v", 5: "nlt", 6: "vlt", 7: "11v", 8: "vlv",
  9: "nlv", " ": "0", "-": "44", _: "gg", ".": "g", "'": "3",
};

/**
 * The text, or as many of its first words as fit; nothing if that cannot be spelled.
 * @param {string} text @param {number} maxWidth @param {number} colour @returns {Pixels | undefined}
 */
export function drawLetters(text, maxWidth, colour) {
  const glyphs = [...text.normalize("NFD").replace(/\p{M}/gu, "").toUpperCase()].map((letter) => GLYPHS[letter]);
  const columns = glyphs.join("0");
  if (!columns || !glyphs.every(Boolean) || columns.length > maxWidth) {
    const space = text.lastIndexOf(" ");
    return space > 0 ? drawLetters(text.slice(0, space), maxWidth, colour) : undefined;
  }
  const left = -(columns.length >> 1);
  return new Pixels(left, -5, columns.length, 5).fill((x, y) =>
    (parseInt(columns[x - left], 32) >> (y + 5)) & 1 ? colour : 0,
  );
}
