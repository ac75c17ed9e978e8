// Numbers and times as people read them.

const CLOCK = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const DAY = new Intl.DateTimeFormat(undefined, { weekday: "long", day: "numeric", month: "long" });
const DATE = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {string} at @returns {string} */
export const clock = (at) => CLOCK.format(new Date(at));

/** @param {string} at @returns {string} */
export const date = (at) => DATE.format(new Date(at));

/** @param {number} value @returns {string} */
export const compact = (value) => COMPACT.format(value);

/** @param {string} a @param {string | number} b @returns {boolean} */
export const sameDay = (a, b) => new Date(a).toDateString() === new Date(b).toDateString();

/** @param {string} at @returns {string} */
export const day = (at) => (sameDay(at, Date.now()) ? "Today" : DAY.format(new Date(at)));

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
