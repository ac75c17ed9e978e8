import { ApiError, messageOf } from "./api.js";
import { onStale } from "./fresh.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./ui.js";

const MOST_REST_MS = 2000;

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

/**
 * Loads `subject` and keeps it current. The value is a new object only when it differs, and goes when the thing does.
 * @template T
 * @param {() => Promise<T>} load
 * @param {string} subject
 * @returns {{ value?: T, error?: string }}
 */
export function useLive(load, subject) {
  const [loaded, setLoaded] = useState(/** @type {{ subject?: string, value?: T, error?: string }} */ ({}));
  useLayoutEffect(() => {
    const own = { isOver: false, isLoading: false, isStale: false, json: /** @type {string | null} */ (null) };
    const refresh = async () => {
      own.isStale = true;
      if (own.isLoading) return;
      for (own.isLoading = true; own.isStale && !own.isOver; ) {
        own.isStale = false;
        const began = performance.now();
        try {
          const value = await load();
          const json = JSON.stringify(value);
          if (json !== own.json && !own.isOver) setLoaded({ subject, value });
          own.json = json;
        } catch (error) {
          const isGone = error instanceof ApiError && error.status === 404;
          if (!own.isOver) setLoaded((last) => ({ ...(last.subject === subject && !isGone && last), subject, error: messageOf(error) }));
          own.json = null;
        }
        // A dear load rests for as long as it took, so that a busy crab cannot keep the server at it.
        await new Promise((rested) => setTimeout(rested, Math.min(performance.now() - began, MOST_REST_MS)));
      }
      own.isLoading = false;
    };
    refresh();
    const stop = onStale(refresh);
    return () => {
      own.isOver = true;
      stop();
    };
  }, [subject]);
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
