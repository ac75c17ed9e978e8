// The one signal that what is on show may be out of date: after a change from this page, after news from the crab,
// and every few seconds for what other programs do. A hidden page gets none.

const EVERY_MS = 10_000;
/** A burst of news is one signal. */
const GATHER_MS = 100;

/** @type {Set<() => void>} */
const listeners = new Set();
let timer = 0;

export function markStale() {
  if (document.hidden || timer) return;
  timer = setTimeout(() => {
    timer = 0;
    listeners.forEach((listener) => listener());
  }, GATHER_MS);
}

/** @param {() => void} listener @returns {() => void} what stops it */
export function onStale(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

setInterval(markStale, EVERY_MS);
document.addEventListener("visibilitychange", markStale);
