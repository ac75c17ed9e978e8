// How the crab looks during each act, frame by frame, and the things that it holds.
import { BLUE, CORAL, INK, SAND, WHITE, flat, sprite } from "./palette.js";
import { Pixels, cycle, glow } from "./pixels.js";

/** @import { Pose } from "./crab.js" */
/** @import { Act } from "./behaviour.js" */

const BOOK = sprite(`
  .ccccc......ccccc.
  tCCCCcccddcccCCCCt
  ttttttCCddCCtttttt
  tmtttttTTTTttttttt
  tmtttttTYYTttyyytt
  tttttttTTTTttttttt
  tttttttTYYTttyyttt
  TTTttttTTTTttttTTT
  ...TTTTTTTTTTTT...`);
const QUILL = sprite("......ww ....wwwS ...wwwsS ..wwwsS. ..wwsSS. .wwsSS.. .wsS.... .s...... d....... d.......");
const PEARL = sprite("..qqq.. .qwwqp. qwwqqpx qwqqqpx qqqqpxx .pppxx. ..xxx..").glowing();
const CONCH = sprite(`
  .........cc.
  .......cccd.
  .....cddcCd.
  ...ccccddd..
  .qqcccccCdd.
  qpPqcPcCCd..
  qPQQqcCPCd..
  qPQRQqCCd...
  .qPQQqCdd...
  ..qPPqdd....
  ...qqd......`);
const WRENCH = sprite("I...i I...i II.ii .Iii. ..i.. ..i.. ..i.. ..i.. ..e.. ..e..");
export const CAN = sprite(`
  ...ssssss.......
  ..s......s......
  ..s......s....SS
  .SSSSSSSSSS..sSS
  .SwSssssssb.sb..
  .SwSssssssbsb...
  .SSssswwssbb....
  .SSsssswssb.....
  .Ssssssssbb.....
  .bbbbbbbbbb.....`);
export const PARCEL = sprite(`
  ...rr...rr...
  ...r.rrr.r...
  HHHHHHrHHHHHH
  HHHHHHrHHHHHH
  hhhhhhrhhhhhn
  hccchhrhhhhhn
  rrrrrrrrrrrrR
  hhhhhhrhhbbhn
  hhhhhhrhhbbhn
  nnnnnnRnnnnnn`);
const NIGHTCAP = sprite(`
  ....sssb...
  ..bssswbb..
  .bb.sssbbb.
  ww.bwsssbb.
  wI.wwwwwwwI`);
const CROSS = flat("r.r .r. r.r");

const SPYGLASS = sprite(`
  ...............uuy..
  ............uuuyyyS.
  .........hhhyyyyyYSw
  ......uhhnnnnyyYYYsS
  ...uuyynnnnnNYYYUUs.
  EuyyyYYnnNNNNUUU....
  EyYYUUUNN...........
  EUU.................`);

const CHART = new Pixels(-14, -6, 38, 14)
  .rect(-12, -4, 33, 11, SAND[4])
  .oval(-9, -1, 10, 6, BLUE[4])
  .oval(8, -3, 9, 5, BLUE[4])
  .rect(-14, -5, 3, 13, SAND[3])
  .rect(20, -5, 3, 13, SAND[3])
  .rect(-12, -5, 1, 13, SAND[1])
  .rect(20, -5, 1, 13, SAND[1])
  .outlined(INK);

/** @param {Pixels} hands @param {number} tick */
function plot(hands, tick) {
  hands.stamp(CHART).stamp(CROSS, 16, 6);
  [4, 3, 1, 0, 1, 3, 4]
    .slice(0, 2 + ((tick >> 2) % 8))
    .forEach((y, dash) => hands.rect(-7 + dash * 3, y, 2, 1, CORAL[1]));
}

/** @param {Pixels} hands @param {number} tick */
function pour(hands, tick) {
  hands.stamp(CAN, 28, -22);
  for (let drop = 0; drop < 4; drop++) {
    const fall = (tick + drop * 2) % 8;
    hands.rect(37 + (drop & 1) * 2 + fall * 0.7, -29 + (fall * fall) / 3, 1, 2, drop & 1 ? WHITE : glow(BLUE[3]));
  }
}

/** @param {number} tick */
const breath = (tick) => cycle([0, 1], tick / 8);

/** @param {number} tick @returns {Pose} */
const asleep = (tick) => {
  const sink = 1 + cycle([0, 1], tick / 14);
  return {
    eyes: "shut",
    stalks: [-2, -2],
    mouth: sink > 1 ? "round" : "smile",
    sink,
    snap: true,
    small: [-8, 0],
    big: [17, 1],
    holds: (hands) => hands.stamp(NIGHTCAP, -4, -24 + sink).stamp(NIGHTCAP, 12, -24 + sink, -1),
  };
};

/** @type {Record<Act, (tick: number) => Pose>} */
const POSES = {
  idle: (tick) => ({
    sink: breath(tick),
    look: [cycle([0, 0, 1, 0, 0, -1], tick / 14), 0],
    snap: tick % 60 > 50 && tick % 4 < 2,
  }),
  thinking: (tick) => ({
    look: [cycle([1, 1, -1], tick / 12), -1],
    stalks: cycle(
      [
        [0, 2],
        [2, 0],
      ],
      tick / 12,
    ),
    big: [19, -14 - cycle([0, 1], tick / 3)],
    snap: tick % 6 > 2,
  }),
  searching: (tick) => ({
    look: [1, -1],
    big: [22, -15 + breath(tick)],
    holds: (hands) => hands.stamp(SPYGLASS, 22, -22),
  }),
  reading: (tick) => ({
    glasses: true,
    look: [cycle([-1, 0, 1], tick / 4), 1],
    small: [-7, -3],
    big: [17, -2],
    snap: true,
    holds: (hands) => {
      hands.stamp(BOOK, 4, -2);
      if (tick % 36 > 32) hands.line(4, -11, 8 - ((tick % 36) - 33) * 4, -16, WHITE, 2);
    },
  }),
  remembering: (tick) => ({
    look: [1, -1],
    mouth: "round",
    big: [21, -10],
    holds: (hands) => hands.stamp(PEARL, 22, -20 - breath(tick)),
  }),
  coding: (tick) => ({
    glasses: true,
    look: [1, cycle([0, 0, 1], tick / 8)],
    snap: tick % 4 > 1,
    small: [-3, 1 + cycle([0, 2], tick / 2)],
    big: [14, 2 + cycle([2, 0], tick / 2)],
  }),
  writing: (tick) => {
    const x = 9 + cycle([4, 3, 3, 2, 1, 1, 0, 0], tick / 2);
    const y = tick & 1;
    return {
      look: [0, 1],
      mouth: "grin",
      small: [-7, 3],
      big: [x + 4, y + 1],
      holds: (hands) => hands.line(x - 4, y + 3, x + 2, y - 6, INK).stamp(QUILL, x + 8, y - 7),
    };
  },
  working: (tick) => {
    const y = cycle([-8, -10, -7, -2], tick / 2);
    return { look: [1, 1], mouth: "small", snap: true, big: [19, y], holds: (hands) => hands.stamp(WRENCH, 21, y - 7) };
  },
  reflecting: (tick) => ({ eyes: "shut", sink: breath(tick / 2), snap: true, small: [-12, -11], big: [21, -11] }),
  planning: (tick) => ({
    look: [cycle([-1, 0, 1, 1], tick / 8), 1],
    mouth: "small",
    snap: true,
    small: [-10, -2],
    big: [18 - cycle([2, 1, 0, 0], tick / 8), -3],
    holds: (hands) => plot(hands, tick),
  }),
  listening: (tick) => ({
    stalks: [0, 1 + breath(tick)],
    look: [1, 0],
    big: [23, -9],
    holds: (hands) => hands.stamp(CONCH, 22, -18),
  }),
  talking: (tick) => ({
    mouth: cycle(["grin", "smile", "round", "smile"], tick / 2),
    big: [20 + cycle([0, 2], tick / 3), -15],
  }),
  alert: (tick) => ({
    eyes: "wide",
    stalks: [3, 3],
    mouth: "grin",
    sink: -cycle([0, 1], tick / 2),
    small: [-12, -13],
    big: [23, -8],
    holds: (hands) => hands.stamp(PARCEL, 24, -18 - cycle([0, 1], tick / 2)),
  }),
  watering: (tick) => ({
    eyes: tick % 40 > 24 ? "happy" : "open",
    look: [1, 0],
    big: [22, -12],
    holds: (hands) => pour(hands, tick),
  }),
  gazing: (tick) => ({ eyes: tick % 60 > 40 ? "happy" : "open", look: [1, -1], stalks: [1, 1], sink: breath(tick) }),
  napping: asleep,
  sleeping: asleep,
};

/** @param {Act | "walking"} act @param {number} tick tenths of a second @returns {Pose} */
export function poseOf(act, tick) {
  const bob = cycle([0, 1], tick / 2);
  /** @type {Pose} */
  const pose =
    act === "walking"
      ? { stride: tick, look: [1, 0], stalks: [bob, 1 - bob], small: [-10, -8 - bob], big: [19, -10 + bob] }
      : POSES[act](tick);
  const blinks = (pose.eyes ?? "open") === "open" && [23, 61, 64].includes(tick % 83);
  return blinks ? { ...pose, eyes: "shut" } : pose;
}
