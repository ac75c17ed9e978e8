import { messageOf } from "./api.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./ui.js";

/** @param {EventTarget} target @param {string} type @param {(event: any) => void} listener */
export function useListener(target, type, listener) {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const call = (/** @type {Event} */ event) => latest.current(event);
    target.addEventListener(type, call);
    return () => target.removeEventListener(type, call);
  }, [target, type]);
}

/**
 * A count that rises every `ms` while the page is seen, and when it comes back into view.
 * @param {number} ms
 * @returns {number}
 */
export function useTick(ms) {
  const [count, setCount] = useState(0);
  const tick = () => document.hidden || setCount((count) => count + 1);
  useListener(document, "visibilitychange", tick);
  useEffect(() => {
    const timer = setInterval(tick, ms);
    return () => clearInterval(timer);
  }, [ms]);
  return count;
}

/**
 * Loads `subject`, and again whenever `version` changes. The last value stays on show until the next one is here,
 * unless it is of another subject.
 * @template T
 * @param {() => Promise<T>} load
 * @param {string} subject
 * @param {unknown} [version]
 * @returns {{ value?: T, error?: string }}
 */
export function useLoad(load, subject, version) {
  const [loaded, setLoaded] = useState(/** @type {{ subject?: string, value?: T, error?: string }} */ ({}));
  const turns = useRef({ asked: 0, shown: 0 }).current;
  useLayoutEffect(() => {
    // A slow answer is still shown, unless a later one came first: a busy crab must not starve the view.
    const turn = ++turns.asked;
    const show = (/** @type {Parameters<typeof setLoaded>[0]} */ next) => {
      if (turn < turns.shown) return;
      turns.shown = turn;
      setLoaded(next);
    };
    load().then(
      (value) => show({ subject, value }),
      (error) => show((last) => ({ ...(last.subject === subject && last), subject, error: messageOf(error) })),
    );
  }, [subject, version]);
  return loaded.subject === subject ? loaded : {};
}

/** `value`, once it has stood still for `ms`. @template T @param {T} value @param {number} ms @returns {T} */
export function useSettled(value, ms) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}
