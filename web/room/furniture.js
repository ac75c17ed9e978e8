// What stands on the floor, and so can be in front of the crab or behind it.
import { FOOTPRINTS } from "./layout.js";
import {
  BLUE,
  CORAL,
  GOLD,
  GREEN,
  INK,
  PINK,
  SAND,
  SHADOW,
  SLATE,
  TEAL,
  WHITE,
  WOOD,
  flat,
  sprite,
} from "./palette.js";
import { Pixels, cycle, glow, noise, wash } from "./pixels.js";
import { CAN } from "./poses.js";

/** @import { Act } from "./behaviour.js" */
/** @typedef {{depth: number, draw: (frame: Pixels) => void}} Piece `depth` is how far down the floor it stands */

const DESK = (() => {
  const desk = new Pixels(166, 100, 84, 28).rect(166, 100, 84, 12, WOOD[4]).rect(166, 104, 84, 1, wash(WOOD[3], 0.6));
  desk.rect(166, 108, 84, 1, wash(WOOD[3], 0.6)).rect(166, 111, 84, 1, SAND[3]).rect(166, 112, 84, 2, WOOD[2]);
  desk.rect(168, 114, 80, 7, WOOD[1]).rect(168, 114, 80, 1, WOOD[0]);
  [168, 244].forEach((x) =>
    desk
      .rect(x, 115, 4, 12, WOOD[2])
      .rect(x + 3, 115, 1, 12, WOOD[1])
      .rect(x, 115, 1, 12, WOOD[3]),
  );
  [175, 198, 221].forEach((x) =>
    desk
      .rect(x, 115, 20, 5, WOOD[2])
      .rect(x, 115, 20, 1, WOOD[3])
      .rect(x + 9, 117, 2, 1, GOLD[3]),
  );
  desk.rect(192, 101, 32, 9, TEAL[1]).rect(193, 101, 30, 8, TEAL[2]);
  return desk.outlined(INK);
})();

const COMPUTER = new Pixels(166, 82, 24, 26)
  .rect(169, 83, 18, 2, SAND[4])
  .rect(168, 85, 20, 18, SAND[3])
  .rect(186, 85, 2, 18, SAND[2])
  .rect(169, 86, 16, 12, SAND[1])
  .rect(179, 100, 6, 1, SAND[0])
  .rect(170, 100, 1, 1, CORAL[2])
  .rect(171, 100, 1, 1, GOLD[2])
  .rect(172, 100, 1, 1, TEAL[2])
  .rect(170, 103, 16, 3, SAND[1])
  .outlined(INK);
const KEYBOARD = sprite(
  ".CCCCCCCCCCCCCCCCCCCC. CDCDCDCDCDCDCDCDCDCooC CCDCDCDDDDDDDDCDCDCCCC dddddddddddddddddddddd",
  WOOD[0],
);
const PAPER = sprite(
  "..wwwwwwwwwwwwww ..wwwwwwwwwwwwww .wwwwwwwwwwwwww. .wwwwwwwwwwwwww. wwwwwwwwwwwwww.. wwwwwwwwwwwwww..",
  TEAL[0],
);
const MUG = sprite("wNNNw.. wwwwIww bbbbB.I wwwwIII .wwI...");
const LAMP_SHADE = `
  .....yyyyy.....
  ...yyuuyuyyY...
  ..yuyuuyuuyyY..
  .yuuyuuyuuyyyY.
  .yuyuuuyuuuyyY.
  yuuyuuuyuuuyyYY
  YyyYyyyYyyyYYYU
  .YY.YYY.YYY.UU.`;
const LAMP_FOOT = sprite("..mT.. ..mT.. ..mT.. ..mT.. ..mT.. .mmtT. mMmttT mmtttT .ttTT.");
const SHADES = [sprite(LAMP_SHADE), flat(LAMP_SHADE).fill(wash(WHITE, 0.3)).glowing().outlined(glow(GOLD[1]))];
const FISH = flat(".OO.O OkOOO .OO.O").glowing();

/** @param {Pixels} frame @param {boolean} coding @param {number} tick */
function screen(frame, coding, tick) {
  const glass = new Pixels(170, 87, 14, 10).fill(glow(coding ? SLATE[0] : TEAL[1]));
  if (coding) {
    for (let row = 0; row < 4; row++) {
      const line = (tick >> 2) + row;
      const [indent, length] = [Math.floor(noise(line) * 3) * 2, 3 + Math.floor(noise(line, 1) * 5)];
      glass.rect(
        171 + indent,
        88 + row * 2,
        row < 3 ? length : 1 + (tick % 4),
        1,
        glow(cycle([GREEN[3], GOLD[3], PINK[2], BLUE[3]], line)),
      );
    }
  } else {
    glass.stamp(FISH, 187 - ((10 + tick / 4) % 22), 93 + cycle([0, 1], tick / 6));
    glass.dot(172, 96 - ((tick >> 2) % 12), glow(TEAL[4])).rect(182, 94, 1, 3, glow(GREEN[3]));
  }
  frame.stamp(glass);
}

/** @param {Pixels} frame @param {Act | undefined} act @param {boolean} lit @param {number} tick */
function desk(frame, act, lit, tick) {
  frame.stamp(DESK).rect(169, 105, 21, 3, SHADOW).stamp(COMPUTER);
  screen(frame, act === "coding", tick);
  if (act === "coding") {
    frame.stamp(KEYBOARD, 205, 109);
  } else {
    frame.stamp(PAPER, 207, 108);
    const written = act === "writing" ? tick % 24 : 16;
    frame.rect(203, 103, Math.min(9, written), 1, SLATE[2]).rect(202, 105, Math.min(9, written - 9), 1, SLATE[2]);
  }
  frame
    .oval(235, 104, 13, 5, SHADOW)
    .stamp(LAMP_FOOT, 241, 106)
    .stamp(SHADES[lit ? 1 : 0], 240, 96)
    .stamp(MUG, 230, 110);
  for (let wisp = 0; wisp < 3; wisp++) {
    const rise = ((tick >> 1) + wisp * 3) % 9;
    frame.rect(229 + Math.round(Math.sin(rise * 0.9)), 102 - rise, 1, 2, wash(WHITE, 0.8 - rise / 12));
  }
}

/** The bed is a giant scallop, standing open. */
const BED = (() => {
  const lid = new Pixels(4, 110, 70, 50).fill((x, y) => {
    const [across, up] = [(x + 0.5 - 39) / 32, (152 - y) / 38];
    const rib = (Math.atan2(across, up + 0.15) / Math.PI) * 11 + 5.5;
    const [ridge, radius] = [Math.sin((rib % 1) * Math.PI), Math.hypot(across, up)];
    const edge = 0.92 + 0.08 * ridge;
    if (up < 0 || radius > edge) return 0;
    if (radius > edge - 0.07) return PINK[4];
    return PINK[Math.max(1, (ridge < 0.36 ? 2 : 3) - (radius < 0.55 + ((x + y) & 1) * 0.04 ? 1 : 0))];
  });
  const base = new Pixels(4, 140, 70, 30).oval(6, 143, 66, 26, (x) =>
    cycle([PINK[1], PINK[2], PINK[3], PINK[3], PINK[2], PINK[2]], x),
  );
  base.oval(6, 142, 66, 20, PINK[4]).oval(9, 143, 60, 17, SAND[2]).oval(9, 142, 60, 16, SAND[4]);
  const pillow = new Pixels(20, 138, 38, 12)
    .oval(24, 139, 30, 10, SLATE[4])
    .oval(24, 139, 29, 8, WHITE)
    .outlined(SAND[1]);
  return new Pixels(2, 108, 74, 64).stamp(lid.outlined(INK)).stamp(base.outlined(INK)).stamp(pillow);
})();

const QUILT = (() => {
  const quilt = new Pixels(10, 150, 58, 14).oval(10, 140, 58, 23, (x, y) => {
    const patch = cycle([BLUE, TEAL, BLUE, GOLD], Math.floor((x - 3) / 7) + Math.floor((y - 153) / 5));
    return y < 152 ? WHITE : y === 152 ? SLATE[3] : patch[(x - 3) % 7 && (y - 153) % 5 < 4 ? 3 : 2];
  });
  return quilt.outlined(BLUE[0]);
})();

const BARREL = sprite(`
  ..HHHHHHHH..
  .HHhhhhhhHH.
  .nHHHHHHHHN.
  .eiieeeeeEE.
  nhhnhhnnNnNN
  nhhnhhnnNnNN
  nhhnhhnnNnNN
  eiieeeeeeEEE
  .nhnhhnnNnN.
  ..nnnnnNNN..`);
const LANTERN = "..UUU.. ..U.U.. .UUUUU. .uuuuu. .uuwuu. .uyoyu. .uycyu. UUUUUUU";
const LANTERNS = [sprite(LANTERN.replace(/[uy]/g, "S").replace(/[wo]/g, "S")), flat(LANTERN).glowing().outlined(INK)];

/** @param {number} x @param {number} y @param {number} angle @param {number} length @param {number} tone */
function leaf(x, y, angle, length, tone) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return new Pixels(x - 18, y - 18, 36, 36)
    .fill((atX, atY) => {
      const along = ((atX - x) * cos + (atY - y) * sin) / length;
      const across = (atY - y) * cos - (atX - x) * sin;
      if (along < 0 || along > 1 || Math.abs(across) > Math.sin(along ** 0.7 * Math.PI) * length * 0.3) return 0;
      return GREEN[tone + (Math.abs(across) < 0.55 ? 2 : across * cos < 0 ? 1 : 0)];
    })
    .outlined(GREEN[0]);
}

/** x, y, angle, length and tone, back to front. */
// prettier-ignore
const LEAVES = [
  [228, 140, -2.2, 15, 1], [234, 140, -0.9, 15, 1], [231, 137, -1.6, 15, 2], [226, 147, -2.9, 14, 2],
  [236, 147, -0.25, 14, 2], [232, 148, -1.2, 11, 2],
];

/** @param {number} sway */
function drawPlant(sway) {
  const plant = new Pixels(206, 116, 50, 56);
  const pot = new Pixels(220, 152, 22, 18).oval(221, 152, 20, 5, CORAL[3]);
  for (let row = 0; row < 11; row++) {
    const inset = row >> 2;
    pot.rect(222 + inset, 158 + row, 18 - inset * 2, 1, (x) => CORAL[row === 0 || x > 235 - inset ? 1 : 2]);
  }
  pot.rect(221, 155, 20, 3, CORAL[3]).oval(223, 153, 16, 3, WOOD[0]);
  for (let x = 224; x < 238; x++) pot.dot(x, 162 + cycle([0, 1, 2, 1], x), SAND[4]);
  plant.stamp(pot.outlined(INK));
  LEAVES.forEach(([x, y, angle, length, tone], index) => {
    plant.line(231, 154, x, y, GREEN[1]).stamp(leaf(x, y, angle + (index % 2 ? sway : -sway), length, tone));
  });
  return plant;
}
const PLANTS = [drawPlant(0), drawPlant(0.06)];

/** The furniture's shadows, which never move. @param {Pixels} room */
export function drawShadows(room) {
  room.rect(167, 118, 84, 10, SHADOW).rect(169, 128, 80, 1, SHADOW).oval(5, 152, 70, 21, SHADOW);
  room.oval(220, 165, 25, 7, SHADOW).oval(70, 137, 17, 6, SHADOW);
}

/**
 * @param {{act?: Act, tucked: boolean, lit: boolean, tick: number}} moment `act` is left out while the crab walks
 * @returns {Piece[]}
 */
export function furniture({ act, tucked, lit, tick }) {
  return [
    { depth: FOOTPRINTS.desk.top, draw: (frame) => desk(frame, act, lit, tick) },
    {
      depth: FOOTPRINTS.barrel.top,
      draw: (frame) => frame.stamp(BARREL, 77, 140).stamp(LANTERNS[lit ? 1 : 0], 76, 131),
    },
    { depth: FOOTPRINTS.bed.top, draw: (frame) => frame.stamp(BED) },
    { depth: tucked ? 160 : FOOTPRINTS.bed.top, draw: (frame) => frame.stamp(QUILT) },
    { depth: FOOTPRINTS.plant.top, draw: (frame) => frame.stamp(cycle(PLANTS, tick / (act === "watering" ? 3 : 15))) },
    { depth: 172, draw: (frame) => act === "watering" || frame.stamp(CAN, 245, 174, -1) },
  ];
}
