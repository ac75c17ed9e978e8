import { html } from "../lib/ui.js";

/** Strokes on a grid of 24. @type {Record<string, string>} */
const PATHS = {
  back: "M14 6l-6 6 6 6",
  check: "M5 13l5 5 9-11",
  chevron: "M9 6l6 6-6 6",
  close: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  up: "M12 19V5M6 11l6-6 6 6",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 10l5 5 5-5M5 20h14",
  clip: "M17 8v8a5 5 0 01-10 0V6.5a3.25 3.25 0 016.5 0V16a1.5 1.5 0 01-3 0V8",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM12 9.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7",
  copy: "M9 9h11v11H9zM15 9V4H4v11h5",
  bell: "M5 17l1.5-2v-5a5.5 5.5 0 0111 0v5l1.5 2zM10 20.5h4",
  sliders: "M4 7h9M17 7h3M4 17h3M11 17h9M15 4.5v5M9 14.5v5",
  stop: "M7 7h10v10H7z",
  pause: "M9 5v14M15 5v14",
  play: "M8 5l11 7-11 7z",
  focus: "M12 4a8 8 0 100 16 8 8 0 000-16M12 9a3 3 0 100 6 3 3 0 000-6",
  sun: "M12 8a4 4 0 100 8 4 4 0 000-8M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1 1M18 18l1 1M19 5l-1 1M6 18l-1 1",
  moon: "M10 4a8 8 0 1010 10A7 7 0 0110 4",
  warning: "M12 4L2 20h20zM12 10v4M12 17v.1",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  folder: "M3 5h7l2 3h9v11H3z",
  image: "M4 5h16v14H4zM4 16l5-5 8 8M15.5 9.5v.1",
  table: "M4 5h16v14H4zM4 10h16M10 5v14",
  plan: "M6 21V4h13l-3 4 3 4H6",
  calendar: "M4 6h16v14H4zM4 11h16M8 3v4M16 3v4",
  spark: "M12 3c1 6 3 8 9 9-6 1-8 3-9 9-1-6-3-8-9-9 6-1 8-3 9-9",
  searching: "M10.5 4a6.5 6.5 0 100 13 6.5 6.5 0 000-13M15.5 15.5L20 20",
  reading: "M12 7C10 5 6 5 3 5v13c3 0 7 0 9 2 2-2 6-2 9-2V5c-3 0-7 0-9 2v13",
  writing: "M4 20l1-5L16 4l4 4L9 19zM13 7l4 4",
  coding: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  remembering: "M12 12a1.5 1.5 0 00-3 0 3.5 3.5 0 007 0 5.5 5.5 0 00-11 0 7.5 7.5 0 0015 0",
  talking: "M4 5h16v11h-9l-4 4v-4H4z",
  moving: "M4 12h16M15 7l5 5-5 5",
  working: "M4 8h16v11H4zM9 8V5h6v3M4 13h16",
};

/** @param {{ name: string }} props @returns {import("../lib/ui.js").View} */
export function Icon({ name }) {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name] ?? PATHS.working} /></svg>`;
}

/**
 * A button that shows only its icon.
 * @param {{ icon: string, label: string, [attribute: string]: unknown }} props
 * @returns {import("../lib/ui.js").View}
 */
export function IconButton({ icon, label, ...rest }) {
  return html`<button type="button" class="round" aria-label=${label} title=${label} ...${rest}>
    <${Icon} name=${icon} />
  </button>`;
}
