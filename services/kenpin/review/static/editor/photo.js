/** A review's photo, decoded before it is needed: reduced to the screen's size at first, and whole on zoom. */

/** @import {Size} from "./geometry.js" */

const PATIENCE_MS = 90_000;
const RETRY_DETAIL_MS = 5000;

/** @param {string} url */
async function decode(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(response.statusText);
  return createImageBitmap(await response.blob());
}

/** The longer side that fills this screen. Rounded, so that the browser's cache still serves a resized window. */
function sideForScreen() {
  const side = Math.max(innerWidth - 300, innerHeight) * devicePixelRatio;
  return Math.min(Math.ceil(side / 400) * 400, 2800);
}

export class Photo {
  /** @type {ImageBitmap | undefined} */ #whole;
  #wantsWhole = false;

  /** @param {string} url @param {Size} size @param {ImageBitmap} reduced */
  constructor(url, size, reduced) {
    this.url = url;
    this.size = size;
    this.reduced = reduced;
  }

  /** @param {string} url @param {Size} size */
  static async load(url, { width, height }) {
    return new Photo(url, { width, height }, await decode(`${url}?size=${sideForScreen()}`));
  }

  /**
   * The best pixels at hand for this many screen pixels per pixel of the photo.
   * @param {number} scale @param {() => void} improved Called when better ones have arrived.
   */
  bitmapFor(scale, improved) {
    if (this.reduced.width >= Math.min(scale, 1) * this.size.width) return this.reduced;
    if (!this.#wantsWhole) this.#fetchWhole(improved);
    return this.#whole ?? this.reduced;
  }

  /** Give back the memory of the whole photo, which is about 100 MB for 24 megapixels. */
  shrink() {
    this.#whole?.close();
    this.#whole = undefined;
    this.#wantsWhole = false;
  }

  /** @param {() => void} improved */
  async #fetchWhole(improved) {
    this.#wantsWhole = true;
    try {
      const whole = await decode(this.url);
      if (!this.#wantsWhole) return whole.close();
      this.#whole = whole;
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY_DETAIL_MS));
      this.#wantsWhole = false;
    }
    improved();
  }
}
