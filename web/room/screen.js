// From pixels to a canvas.
/** @import { Pixels } from "./pixels.js" */

const MAX_SCALE = 8;

/** @type {HTMLCanvasElement | undefined} */
let scratch;

/** @param {HTMLCanvasElement} canvas */
export function contextOf(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("This canvas cannot give a 2D context.");
  return context;
}

/**
 * The least whole enlargement that covers the canvas's device pixels. The browser then only
 * shrinks a little, which keeps pixels even and sharp at any size.
 * @param {HTMLCanvasElement} canvas @param {number} width
 */
export const scaleFor = (canvas, width) =>
  Math.min(MAX_SCALE, Math.ceil((canvas.clientWidth * devicePixelRatio) / width) || 2);

/** @param {HTMLCanvasElement} canvas @param {Pixels} pixels @param {number} scale */
export function show(canvas, pixels, scale) {
  scratch ??= document.createElement("canvas");
  resize(scratch, pixels.width, pixels.height);
  contextOf(scratch).putImageData(new ImageData(pixels.rgba(), pixels.width), 0, 0);
  resize(canvas, pixels.width * scale, pixels.height * scale);
  const context = contextOf(canvas);
  context.imageSmoothingEnabled = false;
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.drawImage(scratch, 0, 0, canvas.width, canvas.height);
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
function resize(canvas, width, height) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}
