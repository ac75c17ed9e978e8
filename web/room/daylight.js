// The colours of the hour, and the light that they throw into the room.
import { HEIGHT, SKIRTING, WIDTH } from "./layout.js";
import { ramp } from "./palette.js";
import { BRIGHT, GLOW, SOLID, band, clamp, mix } from "./pixels.js";

/** @import { Pixels } from "./pixels.js" */

// prettier-ignore
const [NIGHT, DAWN, DAY, GOLDEN, DUSK] = [
  //   zenith    mid sky   horizon   far sea   near sea  cloud     ambient   beam
  ramp(0x12163c, 0x1f2a5e, 0x36498a, 0x1f3468, 0x162450, 0x3d4a85, 0x6868b8, 0x14263c),
  ramp(0x7c8fd0, 0xf0aec0, 0xffe2a8, 0xa79bc8, 0x5a80b8, 0xffe6e0, 0xe8d6e6, 0x302a14),
  ramp(0x58a8e8, 0x8fd0f2, 0xd8f2f4, 0x2f86c2, 0x3fb8c4, 0xffffff, 0xfaf8f6, 0x261e1c),
  ramp(0x62a0dc, 0xb4cfe0, 0xffe8b0, 0x4a84b8, 0x48a8b8, 0xfff2d8, 0xfceedc, 0x382412),
  ramp(0x554596, 0xe0688c, 0xffc060, 0xa85888, 0x4c4a90, 0xffb0a0, 0xd4b2cc, 0x40300c),
];

/** @type {[hour: number, colours: number[]][]} */
// prettier-ignore
const HOURS = [[0, NIGHT], [4.75, NIGHT], [6, DAWN], [6.75, DAWN], [8.5, DAY], [15.5, DAY], [17.25, GOLDEN], [18.5, DUSK], [19.25, DUSK], [20.75, NIGHT], [24, NIGHT]];

/** @param {Date} now */
const hourOf = (now) => now.getHours() + now.getMinutes() / 60;

/** @param {Date} now */
export const isNight = (now) => hourOf(now) >= 20.5 || hourOf(now) < 5;

/** @param {Date} now */
export const partOfDay = (now) =>
  isNight(now) ? "night" : hourOf(now) < 8 ? "dawn" : hourOf(now) < 17.75 ? "day" : "dusk";

/** @typedef {ReturnType<typeof daylightAt>} Daylight */

/** @param {Date} now */
export function daylightAt(now) {
  const hour = hourOf(now);
  const next = HOURS.findIndex(([start]) => start > hour);
  const [[from, before], [to, after]] = [HOURS[next - 1], HOURS[next]];
  const [zenith, sky, horizon, farSea, nearSea, cloud, ambient, beam] = before.map((colour, index) =>
    mix(colour, after[index], (hour - from) / (to - from)),
  );
  const dark = clamp(Math.max((6.5 - hour) / 1.5, (hour - 18) / 2.5), 0, 1);
  return { hour, dark, lamps: dark > 0, zenith, sky, horizon, farSea, nearSea, cloud, ambient, beam };
}

/** Centre, reach across, reach down, and strength. */
const LAMPS = [
  [234, 96, 110, 90, 1.25],
  [72, 136, 90, 62, 1.15],
  [44, 12, 70, 70, 0.7],
  [212, 10, 62, 36, 0.6],
];
/** The gains under a lamp, where 256 is daylight. */
const LAMPLIGHT = [292, 244, 186];

/** Whether the window's light lands here. @param {number} x @param {number} y @param {number} slant */
function inBeam(x, y, slant) {
  const depth = y - SKIRTING - 9;
  const across = Math.abs(x - 124 - slant * (depth + 12)) / (1 + depth / 150);
  return (
    depth >= 0 &&
    depth < 46 - (across / 30) ** 3 * 14 &&
    across < 30 &&
    Math.abs(across - 11) > 1 &&
    Math.abs(depth - 26) > 1
  );
}

/** Red, green and blue gains for each pixel, where 256 leaves it as it is. @param {Daylight} daylight */
export function lightMap({ hour, dark, ambient, beam }) {
  const gains = new Uint16Array(WIDTH * HEIGHT * 3);
  const slant = dark === 1 ? -0.4 : clamp((12.5 - hour) / 7, -0.8, 0.8);
  for (let y = 0; y < HEIGHT; y++) {
    for (let x = 0; x < WIDTH; x++) {
      let lamp = 0;
      for (const [lampX, lampY, wide, tall, strength] of dark ? LAMPS : []) {
        lamp += strength * Math.max(0, 1 - Math.hypot((x - lampX) / wide, (y - lampY) / tall));
      }
      const warmth = (Math.min(8, band(lamp * 8, x, y)) / 8) * dark ** 0.6;
      const sun = inBeam(x, y, slant) ? beam : 0;
      for (let channel = 0; channel < 3; channel++) {
        const shift = 16 - channel * 8;
        const shade = (ambient >> shift) & 255;
        gains[(y * WIDTH + x) * 3 + channel] = shade + (LAMPLIGHT[channel] - shade) * warmth + ((sun >> shift) & 255);
      }
    }
  }
  return gains;
}

/** @param {Pixels} frame @param {Uint16Array} gains */
export function applyLight({ data }, gains) {
  for (let index = 0; index < data.length; index++) {
    const colour = data[index];
    if (colour & GLOW) continue;
    const least = colour & BRIGHT ? 232 : 0;
    const red = Math.min(255, (((colour >> 16) & 255) * Math.max(least, gains[index * 3])) >> 8);
    const green = Math.min(255, (((colour >> 8) & 255) * Math.max(least - 20, gains[index * 3 + 1])) >> 8);
    const blue = Math.min(255, ((colour & 255) * Math.max(least - 10, gains[index * 3 + 2])) >> 8);
    data[index] = SOLID | (red << 16) | (green << 8) | blue;
  }
}
