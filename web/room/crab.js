// The crab as a puppet. It faces right with its origin between its feet; mirror it to face left.
import { CORAL, INK, PINK, WHITE, flat, sprite } from "./palette.js";
import { BRIGHT, Pixels, cycle } from "./pixels.js";

/** @import { Point } from "./pixels.js" */

/**
 * @typedef {object} Pose
 * @property {Point} [small] where the small claw is, on the shell's side
 * @property {Point} [big] where the big claw is
 * @property {boolean} [snap] whether the claws are shut
 * @property {"open" | "shut" | "happy" | "wide"} [eyes]
 * @property {Point} [look] -1 to 1 each way
 * @property {Point} [stalks] how far each eye is raised
 * @property {keyof typeof MOUTHS} [mouth]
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
    ..ffOOok..
    .fOOookOo.
    .OOoookOoo
    OOoookOoor
    OOoookoorr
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

const EYEBALL = sprite("..www.. .wwwww. wwwwwww wwwwwww wwwwwww wwwwwww .Iwwww. ..III..");
const PUPIL = flat(".kk. kwkk kkkk kkVk .kk.");
const LIDS = {
  shut: sprite("..fff.. .fffff. ffffffO fkfffkO ffkkkfO .OffOO. ..OOO.."),
  happy: sprite("..www.. .wwwww. wwwwwww wwkkkww wkwwwkw wwwwwww .Iwwww. ..III.."),
};
const LENS = flat(`
  ...yyyyy...
  ..y.....Y..
  .y.......Y.
  y.........Y
  y.........Y
  Y.........Y
  Y.........U
  .Y.......U.
  ..Y.....U..
  ...UUUUU...`);
const LEG = sprite("OOo.. .ooo. ..oo. ..or. ..r..");

const MOUTHS = {
  smile: flat(".k..k. ..kk.. ......"),
  grin: flat(".kkkk. .kPPk. ..kk.."),
  small: flat("...... ..kk.. ......"),
  round: flat("...... ..kk.. ..RR.."),
};

const blank = () => new Pixels(-34, -48, 82, 58);

/** How far a leg swings and lifts in each frame. */
// prettier-ignore
const GAIT = [
  [-1, 0], [0, 2], [1, 1], [0, 0],
];

/** Three a side; while one pushes, its neighbours swing. @param {Pixels} pixels @param {number | undefined} stride */
function legs(pixels, stride) {
  for (const side of [-1, 1]) {
    for (const leg of [2, 1, 0]) {
      const phase = (stride ?? 0) + leg * 2 + side + 1;
      const [swing, lift] = stride === undefined ? [0, 0] : cycle(GAIT, phase);
      pixels.stamp(LEG, 4 + side * (4 + leg * 4) + swing, -1 - lift - (leg >> 1), side);
    }
  }
}

/** @param {Pixels} pixels @param {Pose} pose @param {number} sink */
function face(pixels, { eyes = "open", look = [0, 0], stalks = [0, 0], mouth = "smile", glasses }, sink) {
  [-1, 9].forEach((root, side) => {
    const x = root - 1 + side;
    const y = -20 + sink - stalks[side];
    pixels.rect(root - 2, y, 4, -16 + sink - y, INK).rect(root - 1, y, 2, -15 + sink - y, CORAL[3]);
    pixels.stamp(eyes === "shut" || eyes === "happy" ? LIDS[eyes] : EYEBALL, x, y);
    // At rest the pupils turn in a little, towards whoever is watching.
    if (eyes === "open")
      pixels.stamp(PUPIL, x + (look[0] ? Math.max(0, look[0]) : 1 - side), y - (look[1] > 0 ? 1 : 2));
    if (eyes === "wide") pixels.rect(x - 1, y - 6, 3, 4, INK).dot(x - 1, y - 6, WHITE);
    if (glasses) pixels.stamp(LENS, x, y + 1);
  });
  pixels.stamp(MOUTHS[mouth], 4, -10 + sink);
  pixels.rect(-4, -12 + sink, 3, 2, PINK[3]).rect(9, -12 + sink, 3, 2, PINK[3]);
}

/**
 * The crab in two layers, so that a desk or a blanket can come between them.
 * @param {Pixels} shell @param {Pose} pose
 */
export function drawCrab(shell, pose) {
  const { sink = 0, stride, small = [-11, -6], big = [20, -7] } = pose;
  const body = blank().stamp(shell, -10, -21 + sink + (stride === undefined ? 0 : cycle([0, 0, -1, -1], stride)));
  legs(body, stride);
  const arms = blank();
  arms
    .line(-7, -10 + sink, small[0], small[1] - 3, CORAL[1], 2)
    .line(14, -10 + sink, big[0] - 2, big[1] - 3, CORAL[1], 2);
  body.stamp(arms.outlined(INK)).stamp(BODY, 4, -5 + sink);
  face(body, pose, sink);

  const hands = blank();
  pose.holds?.(hands);
  const grip = pose.snap ? 1 : 0;
  hands.stamp(SMALL_CLAW[grip], ...small).stamp(BIG_CLAW[grip], ...big);
  return { body: body.glowing(BRIGHT), hands: hands.glowing(BRIGHT) };
}
