// A small raster without anti-aliasing. It needs no browser, so a whole picture can be tested.

/** @typedef {number} Colour 0xRRGGBB under the SOLID bit; 0 is transparent. */
/** @typedef {Colour | ((x: number, y: number, under: Colour) => Colour)} Paint */
/** @typedef {[x: number, y: number]} Point */

export const SOLID = 1 << 24;
/** Marks a colour that gives its own light, which the room's light leaves alone. */
export const GLOW = 1 << 25;
/** Marks a colour that the night dims only a little, so that the crab stands out. */
export const BRIGHT = 1 << 26;

/** @param {Colour} colour */
export const glow = (colour) => colour | GLOW;

/** @param {Colour} from @param {Colour} to @param {number} amount @returns {Colour} */
export function mix(from, to, amount) {
  let mixed = from & (SOLID | GLOW);
  for (let shift = 0; shift < 24; shift += 8) {
    const channel = (from >> shift) & 255;
    mixed |= Math.round(channel + (((to >> shift) & 255) - channel) * amount) << shift;
  }
  return mixed;
}

/** Paint that tints whatever is there already. @param {Colour} colour @param {number} amount @returns {Paint} */
export const wash = (colour, amount) => (_x, _y, under) => under && mix(under, colour, amount);

/** A fixed number in [0, 1) for each pair of integers. @param {number} a */
export function noise(a, b = 0) {
  let bits = Math.imul(a + 101, 0x2c1b3c6d) ^ Math.imul(b + 57, 0x297a2d39);
  bits = Math.imul(bits ^ (bits >>> 15), 0x45d9f3b);
  return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
}

/** The item at `index`, going round and round. @template T @param {readonly T[]} items @param {number} index */
export const cycle = (items, index) => items[((Math.floor(index) % items.length) + items.length) % items.length];

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** Rounds down into bands whose edges are chequered. @param {number} value @param {number} x @param {number} y */
export const band = (value, x, y) => Math.floor(value + ((x + y) & 1) * 0.25);

export class Pixels {
  /** @param {number} left @param {number} top @param {number} width @param {number} height */
  constructor(left, top, width, height) {
    this.left = left;
    this.top = top;
    this.width = width;
    this.height = height;
    this.data = new Int32Array(width * height);
  }

  /** @param {number} x @param {number} y @param {Paint} paint */
  dot(x, y, paint) {
    const column = Math.round(x) - this.left;
    const row = Math.round(y) - this.top;
    if (column < 0 || row < 0 || column >= this.width || row >= this.height) return this;
    const index = row * this.width + column;
    const colour = typeof paint === "number" ? paint : paint(column + this.left, row + this.top, this.data[index]);
    if (colour) this.data[index] = colour;
    return this;
  }

  /** @param {number} x @param {number} y @param {number} width @param {number} height @param {Paint} paint */
  rect(x, y, width, height, paint) {
    for (let row = 0; row < height; row++) {
      for (let column = 0; column < width; column++) this.dot(x + column, y + row, paint);
    }
    return this;
  }

  /** @param {Paint} paint */
  fill(paint) {
    return this.rect(this.left, this.top, this.width, this.height, paint);
  }

  /** @param {number} x @param {number} y @param {number} width @param {number} height @param {Paint} paint */
  oval(x, y, width, height, paint) {
    for (let row = 0; row < height; row++) {
      const inset = Math.round((width / 2) * (1 - Math.sqrt(1 - ((2 * row + 1) / height - 1) ** 2)));
      this.rect(x + inset, y + row, width - 2 * inset, 1, paint);
    }
    return this;
  }

  /** @param {number} x @param {number} y @param {number} toX @param {number} toY @param {Paint} paint */
  line(x, y, toX, toY, paint, thickness = 1) {
    const steps = Math.ceil(Math.max(Math.abs(toX - x), Math.abs(toY - y), 1));
    for (let step = 0; step <= steps; step++) {
      this.rect(x + ((toX - x) * step) / steps, y + ((toY - y) * step) / steps, thickness, thickness, paint);
    }
    return this;
  }

  /** Copies `sprite` with its origin at (x, y), mirrored about that origin if `facing` is -1. @param {Pixels} sprite */
  stamp(sprite, x = 0, y = 0, facing = 1) {
    const start = Math.round(x) + facing * sprite.left - (facing < 0 ? 1 : 0) - this.left;
    for (let row = 0; row < sprite.height; row++) {
      const toRow = Math.round(y) + sprite.top + row - this.top;
      if (toRow < 0 || toRow >= this.height) continue;
      for (let column = 0; column < sprite.width; column++) {
        const colour = sprite.data[row * sprite.width + column];
        const toColumn = start + facing * column;
        if (colour && toColumn >= 0 && toColumn < this.width) this.data[toRow * this.width + toColumn] = colour;
      }
    }
    return this;
  }

  /** A copy, one pixel larger all round, with a line about everything drawn. @param {Colour} colour */
  outlined(colour) {
    const edged = new Pixels(this.left - 1, this.top - 1, this.width + 2, this.height + 2);
    const { data, width } = edged;
    this.data.forEach((drawn, index) => {
      if (!drawn) return;
      const at = (Math.floor(index / this.width) + 1) * width + (index % this.width) + 1;
      data[at - 1] = data[at + 1] = data[at - width] = data[at + width] = colour;
    });
    return edged.stamp(this);
  }

  /** Marks everything drawn so far as giving its own light, or as BRIGHT. */
  glowing(mark = GLOW) {
    for (let index = 0; index < this.data.length; index++) if (this.data[index]) this.data[index] |= mark;
    return this;
  }

  /** The bytes of an ImageData. */
  rgba() {
    const bytes = new Uint8ClampedArray(this.data.length * 4);
    for (let index = 0; index < this.data.length; index++) {
      const colour = this.data[index];
      bytes[index * 4] = (colour >> 16) & 255;
      bytes[index * 4 + 1] = (colour >> 8) & 255;
      bytes[index * 4 + 2] = colour & 255;
      bytes[index * 4 + 3] = colour ? 255 : 0;
    }
    return bytes;
  }
}
