// The vendored libraries, under the types of their packages.

import htm from "../vendor/htm.js";
import * as hooks from "../vendor/preact-hooks.js";
import * as preact from "../vendor/preact.js";

/** @typedef {import("preact").ComponentChildren} View */

export const { h, render } = /** @type {typeof import("preact")} */ (/** @type {unknown} */ (preact));

export const { useEffect, useErrorBoundary, useLayoutEffect, useMemo, useRef, useState } =
  /** @type {typeof import("preact/hooks")} */ (/** @type {unknown} */ (hooks));

/** @type {(strings: TemplateStringsArray, ...values: unknown[]) => View} */
export const html = htm.bind(h);
