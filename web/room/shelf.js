// The bookshelf: a book for each work, and keepsakes wherever there are none yet.
import { BLUE, CORAL, GOLD, GREEN, INK, PINK, SAND, SHADOW, TEAL, VIOLET, WOOD, sprite } from "./palette.js";
import { Pixels, clamp, cycle, glow } from "./pixels.js";

/** @import { Scene } from "./behaviour.js" */
/** @typedef {{path: string, x: number, y: number, width: number, height: number, cloth: number[], style: number}} Book */

const [LEFT, RIGHT] = [12, 58];
/** The boards that books stand on. */
const BOARDS = [49, 65, 81];
export const BOOKS_A_BOARD = 9;
const SPINE = 5;
const CLOTHS = [CORAL, TEAL, GOLD, BLUE, PINK, GREEN, VIOLET, SAND];

export const MAX_BOOKS = BOARDS.length * BOOKS_A_BOARD;

/** Each has its board, and its place along it. @type {[Pixels, number, number][]} */
const KEEPSAKES = [
  [sprite("YYYYYYYY YSSSSuSY YSSSSSSY YbbwbbbY YbbbbsbY YCCoCCCY YYYYYYYY"), 0, 38],
  [sprite(".nnnn. .SSSS. SwSSSs SwSmSs SSPmys SmtPbs .ssss."), 0, 53],
  // The shells that the crab has outgrown.
  [sprite(".cc. cdcC CCd."), 1, 27],
  [sprite(".ppp.. pqQpP. pQpQP. .PPPPq"), 1, 37],
  [sprite("..MMmm... .MmTTmt.. MmTmmTt.. mmTmTmt.. mtmTmmttM .tttttTMM"), 1, 51],
  [sprite("hhhhhhh .S...S. .SyyyS. ..SyS.. ...y... ..S.S.. .S.y.S. .SyyyS. hhhhhhh", WOOD[0]), 2, 20],
  [sprite("P..P..p P.pP.Pp PP.PPP. .PPPQ.P ..PQQPP ...Q... ..EeE.. .EeeeE."), 2, 53],
];
const BOTTLE = sprite(
  `
  .MMMMMMMMMMMMMM.....
  MwMMMMNrMMMMMMMM....
  MwMMMwNMMNMMMMMMM...
  MMMMwwNwwNwMMMMMMMhh
  MMMwwwNwwNwwMMMMmmnn
  mMMNNNNNNNNNNMMmm...
  sbsbNNNNNNNNsbsb....
  .bbbbbbbbbbbbbb.....
  ...n........n.......`,
  TEAL[0],
);
const IVY = sprite(
  `
  ....l..l....
  ..lglggllg..
  .lgGglGggGg.
  lgGoOOoooGlg
  gG.OOooorr.g
  lg..ooorr...
  .g..ooorr...
  lgl.........
  gG..........
  .g..........
  .lg.........
  lgG.........
  .g..........
  lg..........
  gG..........`,
  GREEN[0],
);

/** The newest works that fit, in reading order. A longer work is a taller book. @param {Scene["works"]} works @returns {Book[]} */
export function shelve(works) {
  return works.slice(-MAX_BOOKS).map(({ path, size }, index) => {
    const style = [...path].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 65521, 7);
    const height = clamp(Math.round(Math.log2(size + 1) * 0.7) + 2 + (style % 2), 8, 13);
    const [x, board] = [LEFT + (index % BOOKS_A_BOARD) * SPINE, BOARDS[Math.floor(index / BOOKS_A_BOARD)]];
    return { path, x, y: board - height, width: SPINE, height, cloth: cycle(CLOTHS, style), style: style >> 3 };
  });
}

/** The gap above a short book counts as the book. @param {Book[]} books @param {number} x @param {number} y */
export const bookAt = (books, x, y) =>
  books.find(
    (book) => x >= book.x && x < book.x + book.width && y >= book.y + book.height - 14 && y < book.y + book.height + 2,
  );

/** @param {Book} book */
function spine({ x, y, width, height, cloth, style }) {
  const book = new Pixels(x, y, width, height).fill(cloth[2]).rect(x, y, 1, height, cloth[3]);
  book.rect(x + width - 2, y, 1, height, cloth[1]).rect(x + width - 1, y, 1, height, cloth[0]);
  if (style % 3 === 0) return book.rect(x + 1, y + 2, 2, 4, SAND[4]);
  book.rect(x, y + 2, width - 1, 1, GOLD[4]);
  return style % 3 === 1
    ? book.rect(x, y + height - 3, width - 1, 1, GOLD[4])
    : book.rect(x, y + 4, width - 1, 1, cloth[0]);
}

/** A book drawn out a little, and lit. @param {Pixels} frame @param {Book} book */
export function drawChosen(frame, book) {
  frame.stamp(spine(book).glowing().outlined(glow(GOLD[4])), 0, -1);
}

/** @param {Pixels} room @param {Book[]} books @param {number} older how many works did not fit */
export function drawShelf(room, books, older) {
  room.rect(8, 34, 57, 66, SHADOW).rect(9, 100, 55, 1, SHADOW);
  const unit = new Pixels(7, 29, 56, 70)
    .rect(9, 32, 52, 65, WOOD[2])
    .rect(9, 32, 1, 65, WOOD[3])
    .rect(60, 32, 1, 65, WOOD[1]);
  unit.rect(7, 29, 56, 2, WOOD[4]).rect(7, 31, 56, 1, WOOD[3]).rect(8, 32, 54, 1, WOOD[1]);
  unit.rect(9, 97, 4, 2, WOOD[1]).rect(57, 97, 4, 2, WOOD[1]);
  BOARDS.forEach((board) => {
    unit.rect(LEFT, board - 14, RIGHT - LEFT, 14, (x) => (x % 8 === 3 ? WOOD[0] : WOOD[1]));
    unit.rect(LEFT, board - 14, RIGHT - LEFT, 14, SHADOW).rect(LEFT, board - 14, RIGHT - LEFT, 2, WOOD[0]);
    unit.rect(LEFT - 1, board, RIGHT - LEFT + 2, 1, WOOD[4]);
  });
  [12, 36].forEach((x) => {
    unit
      .rect(x, 84, 22, 11, WOOD[0])
      .rect(x + 1, 85, 20, 9, WOOD[3])
      .rect(x + 1, 85, 20, 1, WOOD[4]);
    unit.rect(x + 10, 89, 3, 2, WOOD[1]).rect(x + 10, 88, 2, 2, GOLD[4]);
  });
  for (const [keepsake, board, x] of KEEPSAKES) {
    if (LEFT + (books.length - board * BOOKS_A_BOARD) * SPINE < x + keepsake.left)
      unit.stamp(keepsake, x, BOARDS[board] - 1);
  }
  books.forEach((book) => unit.stamp(spine(book)));
  room.stamp(unit.outlined(INK)).stamp(IVY, 13, 37).stamp(BOTTLE, 33, 28);

  const pile = new Pixels(46, 14, 16, 15);
  for (let book = 0; book < Math.min(4, Math.ceil(Math.log2(older + 1))); book++) {
    const [x, y] = [47 + (book % 2) * 2, 26 - book * 3];
    pile.rect(x, y, 12, 3, CLOTHS[book][1]).rect(x + 2, y + 1, 10, 1, SAND[4]);
  }
  room.stamp(pile.outlined(INK));
}
