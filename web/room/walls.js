// The shell of the room: wall, floor, rug, window frame, and whatever hangs on the wall.
import { HEIGHT, SKIRTING, WIDTH } from "./layout.js";
import {
  BLUE,
  CORAL,
  GOLD,
  GREEN,
  INK,
  PINK,
  SAND,
  SHADOW,
  SOFT_SHADOW,
  TEAL,
  WHITE,
  WOOD,
  flat,
  sprite,
} from "./palette.js";
import { Pixels, cycle, glow, mix, noise, wash } from "./pixels.js";
import { drawLetters } from "./letters.js";
import { VIEW } from "./sky.js";

const DADO = 64;
const SPRIG = flat("d.d.d .ddd. ..d..").fill(wash(SAND[3], 0.45));
const STAMPED_FISH = flat(".ooo.o okoooo .ooo.o");

/** @param {Pixels} room */
function wall(room) {
  room.rect(0, 0, WIDTH, DADO, (x) => (x % 16 < 8 ? SAND[3] : mix(SAND[3], SAND[4], 0.45)));
  for (let x = 12; x < WIDTH; x += 16) {
    for (let y = x % 32 > 16 ? 16 : 24; y < DADO; y += 16) room.stamp(SPRIG, x, y);
  }
  room.rect(0, DADO, WIDTH, SKIRTING - DADO, (x) =>
    cycle([TEAL[1], mix(TEAL[2], TEAL[3], 0.4), ...Array(6).fill(TEAL[2])], x),
  );
  room
    .rect(0, DADO - 1, WIDTH, 1, SAND[1])
    .rect(0, DADO, WIDTH, 1, TEAL[4])
    .rect(0, DADO + 1, WIDTH, 2, TEAL[3]);
  room.rect(0, DADO + 3, WIDTH, 1, TEAL[1]).rect(0, DADO + 4, WIDTH, 1, SOFT_SHADOW);
  room
    .rect(0, SKIRTING - 5, WIDTH, 1, TEAL[3])
    .rect(0, SKIRTING - 4, WIDTH, 3, TEAL[1])
    .rect(0, SKIRTING - 1, WIDTH, 1, TEAL[0]);
}

/** @param {Pixels} room */
function floor(room) {
  for (let y = SKIRTING, row = 0; y < HEIGHT; row++) {
    const depth = 7 + (row >> 2);
    for (let x = -Math.floor(noise(row) * 60); x < WIDTH; x += 68) {
      const board = mix(mix(WOOD[2], SAND[1], 0.5), noise(x, row) < 0.5 ? WOOD[2] : WOOD[3], noise(row, x) * 0.6);
      const [seam, grain] = [mix(board, WOOD[1], 0.55), mix(board, WOOD[1], 0.16)];
      room.rect(x, y, 68, depth, board).rect(x, y, 68, 1, mix(board, WOOD[4], 0.22));
      room.rect(x, y + depth - 1, 68, 1, seam).rect(x, y, 1, depth, seam);
      room.dot(x + 3, y + 2, seam).dot(x + 3, y + depth - 3, seam);
      for (let line = 0; line < 3; line++)
        room.rect(x + 7 + noise(x + line, y) * 44, y + 2 + line, 5 + line * 4, 1, grain);
    }
    y += depth;
  }
  room.rect(0, SKIRTING, WIDTH, 2, SHADOW).rect(0, SKIRTING + 2, WIDTH, 2, SOFT_SHADOW);
}

/** @param {Pixels} room @param {number} x @param {number} y */
function compassRose(room, x, y) {
  room.rect(x - 28, y - 12, 56, 24, (atX, atY) => {
    const [east, south] = [(atX + 0.5 - x) / 26, (atY + 0.5 - y) / 11.5];
    const [far, near] = [Math.max(Math.abs(east), Math.abs(south)), Math.min(Math.abs(east), Math.abs(south))];
    const clockwise = east * south > 0 === Math.abs(east) > Math.abs(south);
    if (far + near * 3.2 < 1.08) return TEAL[clockwise ? 2 : 3];
    return far + near + (far - near) * 3.2 < 0.98 ? CORAL[3] : 0;
  });
}

/** How far in from the side and the top each ring starts, and its colour. */
// prettier-ignore
const BRAIDS = [
  [1, 1, BLUE[1]], [4, 3, BLUE[2]], [9, 5, SAND[3]], [12, 7, CORAL[3]],
  [15, 8, SAND[3]],
];

/** @param {Pixels} room */
function rug(room) {
  room.oval(84, 127, 94, 42, SHADOW).oval(84, 125, 94, 42, BLUE[0]);
  BRAIDS.forEach(([x, y, colour]) => {
    const weave = mix(colour, colour === SAND[3] ? SAND[1] : WHITE, 0.16);
    room.oval(84 + x, 125 + y, 94 - 2 * x, 42 - 2 * y, (atX, atY) => ((atX + atY * 2) % 4 ? colour : weave));
  });
  compassRose(room, 131, 146);
}

/** Hangs something on the wall, with its shadow. @param {Pixels} room @param {Pixels} thing */
function hang(room, thing, x = 0, y = 0) {
  const shadow = new Pixels(thing.left + x + 1, thing.top + y + 2, thing.width, thing.height).stamp(
    thing,
    x + 1,
    y + 2,
  );
  shadow.fill((atX, atY, drawn) => (drawn && room.dot(atX, atY, SOFT_SHADOW), 0));
  room.stamp(thing, x, y);
}

/** Whether a pixel is inside the window's arch, grown by `margin`. @param {number} x @param {number} y @param {number} margin */
function inArch(x, y, margin) {
  const [half, rise] = [VIEW.width / 2, 20];
  const across = (x + 0.5 - VIEW.left - half) / (half + margin);
  const up = Math.max(0, VIEW.top + rise - y - 0.5) / (rise + margin);
  return Math.hypot(across, up) <= 1 && y < VIEW.top + VIEW.height;
}

/** @param {number} x @param {number} y */
export const isGlass = (x, y) => inArch(x, y, 0) && x !== 112 && x !== 135 && y !== 36;

function windowFrame() {
  const frame = new Pixels(84, 10, 80, 68).fill((x, y) =>
    inArch(x, y, 0) ? SAND[4] : inArch(x, y, 1) ? SAND[1] : inArch(x, y, 3) ? WHITE : inArch(x, y, 4) ? SAND[2] : 0,
  );
  return frame
    .rect(85, 70, 78, 3, WHITE)
    .rect(85, 73, 78, 2, SAND[2])
    .rect(90, 75, 3, 3, SAND[1])
    .rect(155, 75, 3, 3, SAND[1])
    .outlined(WOOD[1]);
}

/** The left curtain, tied back; the right one is its mirror. */
function curtain() {
  const cloth = new Pixels(-48, 11, 22, 62);
  for (let y = 12; y < 70; y++) {
    const width = Math.round(y < 50 ? 19 - 13 * ((y - 12) / 38) ** 2.2 : 6 + 4 * Math.sqrt((y - 50) / 20));
    cloth.rect(-47, y, width, 1, (x) =>
      cycle([CORAL[2], CORAL[3], CORAL[2], CORAL[1]], ((x + 47) / width) * (y < 40 ? 12 : 8)),
    );
  }
  return cloth
    .rect(-47, 66, 10, 1, wash(SAND[4], 0.8))
    .rect(-48, 49, 8, 2, GOLD[3])
    .rect(-48, 51, 8, 1, GOLD[1])
    .outlined(CORAL[0]);
}

/** x, y, width, height and colour. */
// prettier-ignore
const NOTES = [
  [186, 33, 11, 15, SAND[4]], [200, 32, 9, 8, GOLD[3]], [211, 35, 9, 11, WHITE], [199, 43, 10, 8, PINK[3]],
];

function corkboard() {
  const board = new Pixels(182, 27, 42, 28).fill(WOOD[2]).rect(182, 27, 42, 1, WOOD[4]);
  board.rect(184, 29, 38, 24, (x, y) => (noise(x, y) < 0.14 ? WOOD[3] : WOOD[4])).rect(184, 29, 38, 1, WOOD[1]);
  NOTES.forEach(([x, y, width, height, paper]) => {
    board.rect(x + 1, y + 1, width, height, SHADOW).rect(x, y, width, height, paper);
    for (let line = 3; line < height - 1; line += 2)
      board.rect(x + 2, y + line, width - 4 - (line % 3), 1, wash(INK, 0.35));
    board.rect(x + (width >> 1), y - 1, 2, 2, cycle([CORAL[1], TEAL[1]], x));
  });
  return board.rect(212, 37, 7, 7, BLUE[3]).stamp(STAMPED_FISH, 215, 42).outlined(WOOD[0]);
}

function lifebuoy() {
  const ring = new Pixels(-9, -9, 18, 18).fill((x, y) => {
    const radius = Math.hypot(x + 0.5, y + 0.5);
    if (radius > 9 || radius < 4.6) return 0;
    const shaded = (x + y) * (radius - 6.6) > 5;
    return Math.min(Math.abs(x + 0.5), Math.abs(y + 0.5)) < 2.6 ? CORAL[shaded ? 1 : 2] : shaded ? SAND[2] : WHITE;
  });
  return ring.outlined(WOOD[0]);
}

/** @param {Date} now */
function clock(now) {
  const face = new Pixels(-9, -9, 19, 19);
  for (let spoke = 0; spoke < 8; spoke++)
    face.line(0, 0, Math.cos((spoke * Math.PI) / 4) * 9.4, Math.sin((spoke * Math.PI) / 4) * 9.4, WOOD[3]);
  face.oval(-7, -7, 15, 15, WOOD[2]).oval(-5, -5, 11, 11, WHITE);
  const minutes = now.getMinutes() / 60;
  [
    [minutes, 4.4, CORAL[1]],
    [(now.getHours() + minutes) / 12, 3, INK],
  ].forEach(([turn, length, colour]) =>
    face.line(0, 0, Math.sin(turn * 2 * Math.PI) * length, -Math.cos(turn * 2 * Math.PI) * length, colour),
  );
  return face.outlined(WOOD[0]);
}

/** A driftwood sign. A name that the lettering cannot spell gets a fish. @param {string} name */
function nameplate(name) {
  const letters = drawLetters(name, 44, SAND[4]) ?? STAMPED_FISH;
  const half = Math.ceil(letters.width / 2) + 3;
  const plate = new Pixels(-half, -7, half * 2, 9).fill(TEAL[1]).rect(-half, -7, half * 2, 1, TEAL[2]);
  return plate.stamp(letters).outlined(WOOD[0]);
}

/** Beam, posts and a string of lights. @param {Pixels} room @param {boolean} lit */
function timbers(room, lit) {
  room.rect(0, 6, WIDTH, 3, SOFT_SHADOW);
  [0, WIDTH - 4].forEach((x) => {
    room.rect(x - 2, 0, 8, SKIRTING, SOFT_SHADOW).rect(x - 1, 0, 6, SKIRTING + 2, WOOD[0]);
    room.rect(x, 0, 4, SKIRTING + 1, WOOD[1]).rect(x + 1, 0, 1, SKIRTING + 1, WOOD[2]);
  });
  room.rect(0, 0, WIDTH, 5, (x, y) => (noise(x >> 3, y) < 0.2 ? WOOD[2] : WOOD[1])).rect(0, 5, WIDTH, 1, WOOD[0]);
  for (const start of [4, 172]) {
    for (let step = 0; step < 80; step++) {
      const [x, y] = [start + step, 6 + Math.round(Math.abs(Math.sin((step / 40) * Math.PI)) * 4)];
      room.dot(x, y, WOOD[1]);
      if (step % 10 !== 5) continue;
      const bulb = cycle([GOLD, CORAL, TEAL, PINK], step / 10);
      if (lit) room.oval(x - 2, y, 6, 7, wash(bulb[4], 0.75));
      room
        .rect(x, y + 1, 2, 1, WOOD[0])
        .rect(x, y + 2, 2, 3, lit ? glow(bulb[3]) : bulb[2])
        .dot(x, y + 2, lit ? glow(WHITE) : bulb[4]);
    }
  }
}

const SANDCASTLE = sprite(
  `
  ........Nrr......
  ........Nrrrr....
  ........N........
  .....u.uy.yY.....
  .....uuuyyyY.....
  ......uyNyY......
  u.u.y.uyNyY.u.y.Y
  uuyyY.uyyyY.uyyyY
  .uyY.UuyyyYU.uyY.
  .uNYyyyyyyyyyuNY.
  .uyYyyyNNNyyyuyY.
  .uyYyyyNNNyPyuyY.
  uyyyYyyNNNyyyyyYY`,
  GOLD[0],
);
const COCKLE = sprite(".qpq. qpqpq .pqp. ..P..", WOOD[1]);
const READING_PILE = sprite(`
  ..PPPPPPPPP..
  ..QccccccC...
  ..QQQQQQQQQ..
  bbbbbbbbbbb..
  .CcccccccbB..
  BBBBBBBBBBB..
  .gggggggggggg
  .GyGGGGGGGyGG
  .GGGGGGGGGGGG`);

/** Things left lying about, all clear of where the crab walks. @param {Pixels} room */
function clutter(room) {
  room.oval(144, 92, 22, 5, SHADOW).stamp(SANDCASTLE, 154, 94);
  room.rect(9, 114, 16, 2, SHADOW).stamp(READING_PILE, 16, 114);
  room.stamp(COCKLE, 82, 173);
  for (let grain = 0; grain < 14; grain++) room.dot(139 + noise(grain, 5) * 26, 95 + noise(grain, 6) ** 2 * 7, WOOD[4]);
}

const SEEDLING = sprite("l...l gl.lg .ggg. ..G.. ooooo .oor. .oor.", GREEN[0]);
const STARFISH = sprite("...y... ...y... yyyYyyy .yYYYY. ..YYY.. .YY.YY. .Y...Y.", GOLD[0]);

/** @param {string} name @param {Date} now @param {boolean} lit */
export function drawWalls(name, now, lit) {
  const room = new Pixels(0, 0, WIDTH, HEIGHT);
  wall(room);
  floor(room);
  rug(room);
  timbers(room, lit);
  clutter(room);
  hang(room, windowFrame());
  hang(room, corkboard());
  hang(room, nameplate(name), 203, 23);
  hang(room, clock(now), 238, 30);
  hang(room, lifebuoy(), 238, 54);
  return room;
}

/** What stands between the glass and the room. */
export const WINDOW_DRESSING = new Pixels(72, 6, 104, 70)
  .stamp(
    new Pixels(75, 10, 98, 4)
      .rect(76, 11, 96, 1, GOLD[2])
      .rect(75, 10, 2, 3, GOLD[3])
      .rect(171, 10, 2, 3, GOLD[3])
      .outlined(WOOD[0]),
  )
  .stamp(curtain(), 124)
  .stamp(curtain(), 124, 0, -1)
  .stamp(SEEDLING, 150, 71)
  .stamp(STARFISH, 98, 71);
