// What this browser remembers between visits. One that refuses storage remembers until the page is closed.

/** @type {Map<string, string | null>} */
const unstored = new Map();

/** @param {string} key @returns {string | null} */
export function kept(key) {
  try {
    return unstored.get(key) ?? localStorage.getItem(`pagu.${key}`);
  } catch {
    return null;
  }
}

/** @param {string} key @param {string | number | null} value null forgets it */
export function keep(key, value) {
  try {
    if (value === null) localStorage.removeItem(`pagu.${key}`);
    else localStorage.setItem(`pagu.${key}`, String(value));
  } catch {
    unstored.set(key, value === null ? null : String(value));
  }
}
