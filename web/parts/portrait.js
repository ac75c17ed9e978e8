import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { drawPortrait } from "../room/room.js";

/** @param {{ genome: string, hatched?: number }} props @returns {import("../lib/ui.js").View} */
export function Portrait({ genome, hatched = 1 }) {
  const canvas = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  useLayoutEffect(() => {
    if (canvas.current) drawPortrait(canvas.current, genome, { hatched });
  }, [genome, hatched]);
  return html`<canvas class="portrait" ref=${canvas} aria-hidden="true"></canvas>`;
}
