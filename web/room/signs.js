// What floats over the crab's head. Signs give their own light, so they read as well at night.
import { BLUE, CORAL, INK, SLATE, VIOLET, WHITE, flat, sprite } from "./palette.js";
import { Pixels, clamp, cycle } from "./pixels.js";
import { WIDTH } from "./layout.js";

/** @import { Act, Behaviour } from "./behaviour.js" */

/** @type {Partial<Record<Act, Pixels>>} */
const ICONS = {
  searching: flat(`
    ..BBBB......
    .BSSSSB.....
    BSwwSSsB....
    BSwSSSsB....
    BSSSSSsB....
    BSSSSssB....
    .BssssBN....
    ..BBBBNnN...
    .......NnN..
    ........NnN.
    .........NN.`),
  reading: flat(`
    .TTTT...TTTT.
    TccccT.TccccT
    TcDDccTccDDcT
    TcccccTcccccT
    TcDDDcTcDDDcT
    TcccccTcccccT
    TcDDDcTcDDccT
    TTTTTcTcTTTTT
    .ttttTTTtttt.
    ......r......`),
  coding: flat(`
    .kkkkkkkkkkkkk.
    kkkkkkkkykkkkkk
    kkkklkkkyklkkkk
    kkklkkkykkklkkk
    kklkkkkykkkklkk
    kkklkkkykkklkkk
    kkkklkykkklkkkk
    kkkkkkykkkkkkkk
    .kkkkkkkkkkkkk.`),
  writing: flat(`
    ........QQ..
    .......QpPQ.
    ......UiiPQ.
    .....UyYiQ..
    ....UyYUU...
    ...UyYUU....
    ..UyYUU.....
    ..NdUU......
    .NddN.......
    .kkN........
    k...bb.bbb.b`),
  reflecting: flat(`
    y...UUUUU...y
    ...UuuyyyU...
    ..UuwuyyyYU..
    y.UuuyyyyYU.y
    ..UyyyUyyYU..
    ...UyyUyYU...
    .y..UyUYU..y.
    ....EEEEE....
    ....EIiiE....
    .....EEE.....`),
  planning: flat(`
    ...g........
    g.g..EEEEEEE
    .g..........
    ...g........
    g.g..EEEEE..
    .g..........
    ............
    rrr.........
    r.r..EEEEEE.
    rrr.........`),
  listening: flat(`
    ..rrrr.......
    .rffffr.....t
    rffrrffr..t..t
    rfrffrfr...t.t
    rfffrffr.t.t.t
    .rfrfffr...t.t
    ..rfffr...t..t
    .rfffr......t
    .rffr........
    ..rr.........`),
  talking: flat("BBBBB.BBBBBB ............ ............ bbb.bbbbb.bb ............ ............ BBBBBB.BB..."),
  remembering: flat(`
    ....QQQQQ....
    ..QQpqpqpQQ..
    .QqpPqPqPpqQ.
    QpqpPpPpPpqpQ
    QPpPPVVVPPpPQ
    .QPPVwwxVPPQ.
    ..QQVwxxVQQ..
    .QqqqVVVqqqQ.
    .QPpppppppPQ.
    ..QQQQQQQQQ..`),
  working: flat(`
    ....EEE....
    .EE.EiE.EE.
    .EiEEiEEiE.
    ..EiiiiiE..
    EEEiEEEiEEE
    EiiiE.EieeE
    EEEiEEEeEEE
    ..EiieeeE..
    .EiEEeEEeE.
    .EE.EeE.EE.
    ....EEE....`),
  alert: flat(".ww. wwww wwww wwww .ww. .ww. .... .ww. .ww."),
};

const CLOUD = new Pixels(-14, -21, 28, 21)
  .oval(-13, -16, 12, 12, WHITE)
  .oval(-10, -20, 12, 11, WHITE)
  .oval(-2, -20, 12, 11, WHITE)
  .oval(2, -16, 11, 12, WHITE)
  .oval(-10, -12, 12, 11, WHITE)
  .oval(-1, -12, 11, 11, WHITE)
  .outlined(INK);
const PUFFS = new Pixels(-10, 0, 10, 8).oval(-6, 1, 4, 3, WHITE).rect(-8, 5, 2, 1, WHITE).outlined(INK);
const TAIL = flat("kwwwwk kwwwk. kwwk.. kkk...");
const ALARM_TAIL = flat("kRRRRk kRRRk. kRRk.. kkk...");
const ZEDS = [sprite("SSSS ..S. .S.. SSSS", BLUE[0]), sprite("wwwwww ....ww ...ww. ..ww.. .ww... wwwwww", BLUE[0])];
const HEART = sprite(".PP.PP. PqPPPPP PPPPPPQ .PPPPQ. ..PPQ.. ...Q...");
const NOTE = sprite("..yyy ..y.y ..y.. ..y.. yyy.. yyY..");

/** @param {number} face @param {number} edge */
const plate = (face, edge) =>
  new Pixels(-11, -19, 22, 17)
    .rect(-10, -18, 20, 16, edge)
    .rect(-10, -19, 20, 16, face)
    .rect(-11, -18, 22, 15, face)
    .outlined(INK);
const SPEECH = plate(WHITE, SLATE[4]);
const ALARM = plate(CORAL[1], CORAL[0]);

/** @param {Act} act @param {number} tick @param {number} facing */
function signOf(act, tick, facing) {
  const sign = new Pixels(-16, -24, 32, 36);
  const icon = ICONS[act];
  if (act === "sleeping" || act === "napping") {
    [0, 1, 2]
      .slice(0, cycle([3, 3, 1, 2], tick / 7))
      .forEach((n) => sign.stamp(ZEDS[n && 1], facing * (n * 7 - 2), 7 - n * 7));
  } else if (act === "gazing" || act === "watering") {
    if (tick % 40 < 24) sign.stamp(act === "gazing" ? HEART : NOTE, 0, 4 - (tick % 40) / 4);
  } else if (["thinking", "reflecting", "planning", "remembering"].includes(act)) {
    sign.stamp(CLOUD).stamp(PUFFS, 0, 0, facing);
  } else if (act === "alert") {
    sign.stamp(ALARM).stamp(ALARM_TAIL, -4 * facing, 2, facing);
  } else if (icon) {
    sign.stamp(SPEECH).stamp(TAIL, -4 * facing, 2, facing);
  }
  if (act === "thinking") {
    [0, 1, 2].forEach((n) => {
      const raised = n === (tick >> 2) % 4;
      sign.oval(-8 + n * 6, raised ? -14 : -12, 4, 4, VIOLET[raised ? 1 : 2]);
    });
  }
  if (icon) sign.stamp(icon, 0, -11 + Math.ceil(icon.height / 2));
  return sign.glowing();
}

/** @param {Pixels} frame @param {Behaviour} crab @param {number} tick */
export function drawSign(frame, { act, walking, facing, position: { x, y, height } }, tick) {
  if (walking && !ICONS[act] && act !== "thinking") return;
  const bob = cycle([0, 1], tick / (act === "alert" ? 2 : 7));
  frame.stamp(signOf(act, tick, facing), clamp(x + facing * 14, 16, WIDTH - 16), y - height - 40 - bob);
}
