// What this browser remembers between visits. One that refuses storage simply forgets.

/** @param {string} key @returns {string | null} */
export function kept(key) {
  try {
    return localStorage.getItem(`pagu.${key}`);
  } catch {
    return null;
  }
}

/** @param {string} key @param {string | number} value */
export function keep(key, value) {
  try {
    localStorage.setItem(`pagu.${key}`, String(value));
  } catch {
    // Nothing here is worth an error.
  }
}
