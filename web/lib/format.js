// Numbers and times as people read them. Every time is in the owner's zone, the one that jobs and caps use.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {string} [timeZone] */
const formatsIn = (timeZone) => ({
  clock: new Intl.DateTimeFormat(undefined, { timeZone, hour: "numeric", minute: "2-digit" }),
  day: new Intl.DateTimeFormat(undefined, { timeZone, weekday: "long", day: "numeric", month: "long" }),
  date: new Intl.DateTimeFormat(undefined, { timeZone, day: "numeric", month: "short" }),
  wall: new Intl.DateTimeFormat("en", { timeZone, timeStyle: "short", hourCycle: "h23" }),
  whole: new Intl.DateTimeFormat("en", { timeZone }),
});
let [zone, formats] = ["", formatsIn()];

export const BROWSER_ZONE = formats.whole.resolvedOptions().timeZone;

/** @param {string} name */
export function setZone(name) {
  if (name === zone) return;
  zone = name;
  try {
    formats = formatsIn(name);
  } catch {
    // A zone that is newer than this browser.
    formats = formatsIn();
  }
}

/** Whether this browser's clock reads otherwise than the owner's. @returns {boolean} */
export const isAbroad = () => formats.clock.format() !== formatsIn().clock.format();

/** A date whose hours and minutes are what the owner's clock reads now. @returns {Date} */
export function wallClock() {
  const { hour, minute } = Object.fromEntries(formats.wall.formatToParts().map(({ type, value }) => [type, Number(value)]));
  return new Date(new Date().setHours(hour, minute, 0, 0));
}

/** @param {string} at @returns {string} */
export const clock = (at) => formats.clock.format(new Date(at));

/** @param {string} at @returns {string} */
export const date = (at) => formats.date.format(new Date(at));

/** A day such as 2026-05-01, which is the same in every zone. @param {string} day @param {Intl.DateTimeFormatOptions} style @returns {string} */
export const calendarDay = (day, style) => new Date(day).toLocaleDateString(undefined, { ...style, timeZone: "UTC" });

/** @param {number} value @returns {string} */
export const compact = (value) => COMPACT.format(value);

/** @param {string} a @param {string | number} b @returns {boolean} */
export const sameDay = (a, b) => formats.whole.format(new Date(a)) === formats.whole.format(new Date(b));

/** @param {string} at @returns {string} */
export const day = (at) => (sameDay(at, Date.now()) ? "Today" : formats.day.format(new Date(at)));

/** The time, with its date unless that is today. @param {string} at @returns {string} */
export const moment = (at) => (sameDay(at, Date.now()) ? clock(at) : `${date(at)}, ${clock(at)}`);

/** @param {number} number @param {string} one @param {string} [many] @returns {string} */
export const count = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

/** A cost above nothing never reads as nothing. @param {number} usd @returns {string} */
export function dollars(usd) {
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  return `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

/** @param {number} bytes @returns {string} */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
