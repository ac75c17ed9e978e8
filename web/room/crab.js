// The crab as a puppet. It faces right with its origin between its feet; mirror it to face left.
import { CORAL, INK, PINK, WHITE, flat, sprite } from "./palette.js";
import { Pixels, cycle } from "./pixels.js";

/** @import { Point } from "./pixels.js" */

/**
 * @typedef {object} Pose
 * @property {Point} [small] where the small claw is, on the shell's side
 * @property {Point} [big] where the big claw is
 * @property {boolean} [snap] whether the claws are shut
 * @property {"open" | "shut" | "happy" | "wide"} [eyes]
 * @property {Point} [look] -1 to 1 each way
 * @property {Point} [stalks] how far each eye is raised
 * @property {keyof MOUTHS} [mouth]
 * @property {boolean} [glasses]
 * @property {number} [sink] how far the body is lowered
 * @property {number} [stride] the frame of the walk
 * @property {(hands: Pixels) => void} [holds] draws what is between the body and the claws
 */

const BODY = sprite(`
  .......OOOOOOOO.......
  ....OOOffffOOOOOoo....
  ..OOOfffOOOOOOOooooo..
  .OOOOOOOOOOOOoooooooo.
  .oOOOOOOOOooooooooooo.
  oooooooooooooooooooooo
  oooooooooooooooooooooo
  ooooooooooooooooooooor
  rooooooooooooooooooorr
  .rooooOOOOOOOOOOooorr.
  ..rroOffffffffffOrrr..
  ....rrOOffffffOOrr....`);

const BIG_CLAW = [
  sprite(`
    ...ffO....
    ..fOOo...O
    .fOOo...Oo
    .OOoo...oo
    OOooo..Oor
    OOoooooorr
    Oooooooorr
    ooooooorr.
    .roooorrr.
    ..rrrrr...`),
  sprite(`
    ....ffO...
    ..ffOOokO.
    .fOOoookoo
    .OOoookOor
    OOooookoor
    OOoooooorr
    Oooooooorr
    ooooooorr.
    .roooorrr.
    ..rrrrr...`),
];

const SMALL_CLAW = [
  sprite(`
    ....fO.
    O...OOo
    Oo..Ooo
    Oooooor
    oooooor
    .ooorr.
    ..rrr..`),
  sprite(`
    ...fO..
    .OkOOo.
    OokOooo
    Oooooor
    oooooor
    .ooorr.
    ..rrr..`),
];

const EYEBALL = sprite(".wwww. wwwwww wwwwww wwwwww wwwwww Iwwwww .IIII.");
const PUPIL = flat(".kk. kwkk kkkk kkkk .kk.");
const LIDS = {
  shut: sprite(".OOOO. OffOOo OOOOoo kooook okkkko .rrrr."),
  happy: sprite(".wwww. wwwwww wwkkww wkwwkw wkwwkw Iwwwww .IIII."),
};
const LENS = flat("..UUUUUU.. .U......U. U........U U........U U........U U........U U........U .U......U. ..UUUUUU..");

const MOUTHS = {
  smile: flat("k....k .kkkk. ......"),
  grin: flat("kkkkkk .kPPk. ..kk.."),
  small: flat("...... ..kk.. ......"),
  round: flat("..kk.. .kRRk. ..kk.."),
};

const blank = () => new Pixels(-36, -52, 80, 62);

/** @param {number | undefined} stride @param {number} sink */
function legs(stride, sink) {
  const pixels = new Pixels(-18, -12, 42, 12);
  [-1, 1].forEach((side) => {
    [0, 1, 2].forEach((leg) => {
      const phase = (stride ?? 0) + (leg + (side > 0 ? 1 : 0)) * 2;
      const [swing, lift] = stride === undefined ? [0, 0] : cycle([[-1, 0], [0, 2], [1, 1], [0, 0]], phase);
      const knee = 3 + side * (5 + leg * 4) + swing;
      const y = -5 - leg - lift + Math.min(sink, 1);
      pixels.line(3 + side * (3 + leg * 2), -8 + sink, knee, y, CORAL[1], 2);
      pixels.line(knee, y, knee + side * 0.6, -4 - lift, CORAL[leg === 1 ? 1 : 2], 2);
      pixels.dot(knee + (side > 0 ? 2 : -1), -2 - lift, CORAL[3]);
    });
  });
  return pixels.outlined(INK);
}

/** @param {Pixels} pixels @param {Pose} pose @param {number} sink */
function face(pixels, { eyes = "open", look = [0, 0], stalks = [0, 0], mouth = "smile", glasses }, sink) {
  [-1, 9].forEach((root, side) => {
    const x = root + (stalks[side] > 1 ? side * 2 - 1 : 0);
    const y = -22 + sink - stalks[side];
    pixels.rect(root - 2, y, 4, -17 + sink - y, INK).rect(root - 1, y, 2, -15 + sink - y, CORAL[3]);
    pixels.rect(root, y, 1, -17 + sink - y, CORAL[2]);
    pixels.stamp(eyes === "shut" || eyes === "happy" ? LIDS[eyes] : EYEBALL, x, y);
    if (eyes === "open") pixels.stamp(PUPIL, x + look[0], y - 1 + look[1]);
    if (eyes === "wide") pixels.rect(x - 1, y - 5, 2, 3, INK).dot(x - 1, y - 5, WHITE);
    if (glasses) pixels.stamp(LENS, x, y + 1);
  });
  pixels.stamp(MOUTHS[mouth], 4, -9 + sink);
  pixels.rect(-4, -12 + sink, 3, 2, PINK[3]).rect(9, -12 + sink, 3, 2, PINK[3]);
}

/**
 * The crab in two layers, so that a desk or a blanket can come between them.
 * @param {Pixels} shell @param {Pose} pose
 */
export function drawCrab(shell, pose) {
  const { sink = 0, stride, small = [-10, -5], big = [19, -6] } = pose;
  const body = blank().stamp(shell, -9, -19 + sink + (stride === undefined ? 0 : cycle([0, 0, -1, -1], stride)));
  body.stamp(legs(stride, sink)).stamp(BODY, 4, -5 + sink);
  const arms = blank();
  arms.line(-7, -10 + sink, small[0], small[1] - 3, CORAL[1], 2).line(14, -10 + sink, big[0] - 2, big[1] - 3, CORAL[1], 2);
  body.stamp(arms.outlined(INK)).stamp(BODY, 4, -5 + sink);
  face(body, pose, sink);

  const hands = blank();
  pose.holds?.(hands);
  const grip = pose.snap ? 1 : 0;
  hands.stamp(SMALL_CLAW[grip], ...small).stamp(BIG_CLAW[grip], ...big);
  return { body, hands };
}
