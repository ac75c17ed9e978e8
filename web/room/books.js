// Choosing a book, by pointer or keyboard. Each is a real button inside the canvas, which screen readers see.
import { FOOTPRINTS, HEIGHT, WIDTH } from "./layout.js";
import { contextOf } from "./screen.js";
import { BOOKS_A_BOARD, bookAt, shelve } from "./shelf.js";

/** @import { Scene } from "./behaviour.js" */
/** @import { Book } from "./shelf.js" */

/** @type {Record<string, number>} */
const KEYS = {
  ArrowLeft: -1,
  ArrowRight: 1,
  ArrowUp: -BOOKS_A_BOARD,
  ArrowDown: BOOKS_A_BOARD,
  Home: -Infinity,
  End: Infinity,
};

export class Books {
  /** @type {Book[]} */ #books = [];
  /** @type {HTMLButtonElement[]} */ #buttons = [];
  /** @type {string | undefined} */ #hovered;
  #canvas;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {{onOpen: (path: string) => void, onChange: () => void, signal: AbortSignal}} options
   */
  constructor(canvas, { onOpen, onChange, signal }) {
    this.#canvas = canvas;
    /** @type {<K extends keyof HTMLElementEventMap>(type: K, handle: (event: HTMLElementEventMap[K]) => void) => void} */
    const on = (type, handle) => canvas.addEventListener(type, handle, { signal });
    /** @param {string | undefined} path */
    const hover = (path) => {
      if (path === this.#hovered) return;
      this.#hovered = path;
      canvas.toggleAttribute("data-on-book", path !== undefined);
      onChange();
    };
    on("pointermove", (event) => hover(this.#pathAt(event)));
    on("pointerleave", () => hover(undefined));
    on("focusin", onChange);
    on("focusout", onChange);
    on("click", (event) => {
      const path = event.target instanceof HTMLButtonElement ? event.target.value : this.#pathAt(event);
      if (path !== undefined) onOpen(path);
    });
    on("keydown", (event) => {
      if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.#offer(Math.min(this.#buttons.length - 1, Math.max(0, this.#focused + KEYS[event.key])))?.focus();
    });
    signal.addEventListener("abort", () => this.stock([]));
  }

  /** The book under the pointer, or else the one with the focus. @returns {Book | undefined} */
  get chosen() {
    return this.#books.find((book) => book.path === this.#hovered) ?? this.#books[this.#focused];
  }

  /** @param {Scene["works"]} works */
  stock(works) {
    const [before, focused] = [this.#books, this.#books[this.#focused]];
    const books = (this.#books = shelve(works));
    if (books.length === before.length && books.every((book, index) => book.path === before[index].path)) return;
    this.#buttons = books.map(({ path }) =>
      Object.assign(document.createElement("button"), { type: "button", value: path, textContent: `Open ${path}` }),
    );
    this.#canvas.replaceChildren(...this.#buttons);
    const kept = books.findIndex((book) => book.path === focused?.path);
    const offered = this.#offer(kept < 0 ? books.length - 1 : kept);
    if (focused) offered?.focus();
  }

  /** Names the chosen book in real type, since a path can be in any script. */
  drawLabel() {
    const [book, canvas] = [this.chosen, this.#canvas];
    if (!book) return;
    const context = contextOf(canvas);
    const scale = canvas.width / WIDTH;
    const size = Math.max(5 * scale, (13 * canvas.width) / (canvas.clientWidth || canvas.width));
    const [x, y] = [(FOOTPRINTS.bookshelf.right + 3) * scale, (book.y + book.height - 12) * scale];
    context.font = `600 ${size}px ui-monospace, monospace`;
    const letters = [...book.path].slice(-80);
    while (letters.length > 2 && context.measureText(letters.join("")).width > canvas.width - x - size * 2)
      letters.splice(0, 2, "…");
    const text = letters.join("");
    const [width, height] = [Math.ceil(context.measureText(text).width + size), Math.ceil(size * 1.7)];
    context.fillStyle = "#38213a";
    context.fillRect(x - scale, y, width + 2 * scale, height);
    context.fillRect(x, y - scale, width, height + 2 * scale);
    context.fillStyle = "#fff3d9";
    context.fillRect(x, y, width, height);
    context.fillStyle = "#38213a";
    context.textBaseline = "middle";
    context.fillText(text, x + size / 2, y + height / 2);
  }

  get #focused() {
    return this.#buttons.findIndex((button) => button === document.activeElement);
  }

  /** Makes one book the shelf's only tab stop. @param {number} index @returns {HTMLButtonElement | undefined} */
  #offer(index) {
    this.#buttons.forEach((button, at) => (button.tabIndex = at === index ? 0 : -1));
    return this.#buttons[index];
  }

  /** @param {MouseEvent} event */
  #pathAt({ offsetX, offsetY }) {
    const { clientWidth, clientHeight } = this.#canvas;
    return bookAt(this.#books, (offsetX * WIDTH) / clientWidth, (offsetY * HEIGHT) / clientHeight)?.path;
  }
}
