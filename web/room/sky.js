// The view from the window.
import { GOLD, SAND, WHITE, flat } from "./palette.js";
import { Pixels, band, clamp, cycle, mix, noise, wash } from "./pixels.js";

/** @import { Daylight } from "./daylight.js" */

export const VIEW = { left: 92, top: 16, width: 64, height: 54 };
const HORIZON = 51;

const LIGHTHOUSE = flat(`
  .........r........
  ........rrr.......
  ........EuE.......
  .......EEEEE......
  ........wwi.......
  ........rrR.......
  ........rrR.......
  ........wwi.......
  .......wwwii......
  .......rrrRR..rr..
  .......rrrRR.rrrR.
  .....llwwEiilwEwi.
  ...llggggggggggggg
  ..lgggGgggGGggGGGG
  .eeGGeeEGGeEEGeEEE
  eeEEeEEEEeEEEEEEEE`);
const BOAT = flat("....w.... ...ww.... ...ww.o.. ..www.oo. .wwww.ooo ....N.... NnnnnnnnN .NNNNNNN.");
const WHALE = [flat("BB...BB .BBBBB. ..BBB.. ...B... ..SBBS."), flat("BB...BB .BBBBB. .SBBBS.")];
const GULL = [flat("ww.ww ..w.."), flat("..w.. .w.w. w...w")];

/** Height, head start, and ticks for each pixel of drift. */
// prettier-ignore
const CLOUDS = [
  [24, 8, 30], [38, 44, 44], [33, 80, 36],
];

const blank = () => new Pixels(VIEW.left, VIEW.top, VIEW.width, VIEW.height);

/** A copy of `sprite` in the light of the hour. @param {Pixels} sprite @param {Daylight} daylight */
const distant = (sprite, { farSea, dark }) =>
  new Pixels(sprite.left, sprite.top, sprite.width, sprite.height).stamp(sprite).fill(wash(farSea, 0.1 + dark * 0.55));

/** The centre of the sun, or by night of the moon. @param {Daylight} daylight */
function luminary({ hour }) {
  const journey = (hour - 5.7) / 13.7;
  if (journey < -0.04 || journey > 1.04) return { x: 123, y: 27, moon: true };
  return { x: Math.round(102 + journey * 23), y: Math.round(HORIZON - Math.sin(journey * Math.PI) * 26), moon: false };
}

/** The parts of the view that hold still for a minute. @param {Daylight} daylight */
export function drawSky(daylight) {
  const { zenith, sky, horizon, farSea, nearSea } = daylight;
  const view = blank().fill((x, y) => {
    const height = clamp(band((y - VIEW.top) / 5, x, y) / 6, 0, 1);
    return height < 0.5 ? mix(zenith, sky, height * 2) : mix(sky, horizon, height * 2 - 1);
  });
  const { x, y, moon } = luminary(daylight);
  view.oval(x - 9, y - 9, 18, 18, wash(GOLD[4], moon ? 0.08 : 0.3));
  view.oval(x - 6, y - 6, 12, 12, (atX, atY) =>
    moon && Math.hypot(atX - x - 3, atY - y + 2.5) < 5.2 ? 0 : moon ? SAND[4] : GOLD[4],
  );
  return view.rect(VIEW.left, HORIZON, VIEW.width, 20, (atX, atY) =>
    mix(farSea, nearSea, band((atY - HORIZON) / 4, atX, atY) / 4),
  );
}

/** @param {Pixels} view @param {Daylight} daylight @param {number} tick */
function heavens(view, { dark, cloud, sky }, tick) {
  for (let star = 0; dark > 0.5 && star < 26; star++) {
    const shine = cycle([1, 1, 0.7, 0.35, 0.7, 1], tick / 5 + star * 1.7) * (star % 3 ? 0.6 : 1);
    view.dot(
      VIEW.left + noise(star, 1) * VIEW.width,
      VIEW.top + noise(star, 2) * 31,
      wash(WHITE, shine * (dark * 2 - 1)),
    );
  }
  CLOUDS.forEach(([y, start, slowness]) => {
    const x = VIEW.left - 22 + Math.floor((start + 18 + tick / slowness) % 108);
    view.oval(x, y + 3, 21, 4, mix(cloud, sky, 0.4)).oval(x + 1, y + 2, 18, 4, cloud);
    view.oval(x + 4, y - 1, 8, 6, cloud).oval(x + 10, y + 1, 7, 4, cloud);
  });
}

/** @param {Pixels} view @param {Daylight} daylight @param {number} tick */
function waves(view, daylight, tick) {
  for (let wave = 0; wave < 20; wave++) {
    const depth = 2 + Math.floor(noise(wave, 3) * 17);
    const length = cycle([0, 1, 2, 3, 3, 2, 1], tick / 4 + wave) * (depth > 8 ? 2 : 1);
    view.rect(
      VIEW.left + Math.floor(noise(wave, 4) * VIEW.width - length / 2),
      HORIZON + depth,
      length,
      1,
      wash(daylight.cloud, 0.5),
    );
  }
  const { x, y, moon } = luminary(daylight);
  for (let row = 0; (moon || y > 36) && row < 8; row++) {
    const half = 1 + Math.floor(noise(row, Math.floor(tick / 5 + row / 3)) * (3 + row / 2));
    view.rect(x - half, HORIZON + row * 2, half * 2, 1, wash(GOLD[4], 0.8 - row / 14));
  }
}

/** @param {Pixels} sky from `drawSky` @param {Daylight} daylight @param {number} tick */
export function drawView(sky, daylight, tick) {
  const view = blank().stamp(sky);
  heavens(view, daylight, tick);
  waves(view, daylight, tick);
  view.stamp(distant(LIGHTHOUSE, daylight), 146, HORIZON + 4);
  if (daylight.lamps) {
    const reach = Math.round(Math.cos(tick / 12) * -34);
    for (let step = 1; step < Math.abs(reach); step++) {
      const spread = Math.floor(step / 9);
      view.rect(
        146 + step * Math.sign(reach),
        41 - spread,
        1,
        1 + 2 * spread,
        wash(GOLD[4], 0.55 * daylight.dark * (1 - step / 38)),
      );
    }
    view.rect(145, 41, 3, 1, GOLD[4]).dot(151, 50, GOLD[3]);
  }
  view.stamp(distant(BOAT, daylight), VIEW.left - 8 + ((22 + tick / 18) % 130), HORIZON + 8 + cycle([0, 1], tick / 9));
  if (tick % 900 > 870)
    view.stamp(distant(WHALE[tick % 900 > 876 && tick % 900 < 894 ? 0 : 1], daylight), 122, HORIZON + 12);
  if (daylight.dark < 0.5) {
    [0, 1].forEach((gull) =>
      view.stamp(GULL[((tick >> 2) + gull) & 1], VIEW.left - 14 + ((52 + tick / 3) % 170) - gull * 8, 33 + gull * 4),
    );
  }
  return view.glowing();
}
