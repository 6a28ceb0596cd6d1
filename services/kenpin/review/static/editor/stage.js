/** The photo and its boxes on the screen, repainted at most once a frame. */
import { find } from "/static/web/dom.js";
import { drawOverlay } from "./overlay.js";
import { Viewport } from "./viewport.js";

/** @import {Point} from "./geometry.js" */
/** @import {Photo} from "./photo.js" */
/** @import {Mark, Sheet} from "./sheet.js" */

const SQUARE_PIXELS_FROM = 6; // times enlarged

export class Stage {
  element = find("#stage", HTMLElement);
  view = new Viewport(() => this.#repaintPhoto());
  /** @type {Sheet | undefined} */ sheet;
  /** When the photo was first painted. Infinity until then. */
  paintedAt = Infinity;
  hidesBoxes = false;
  #canvas = find("canvas", HTMLCanvasElement, this.element);
  #svg = find("svg", SVGSVGElement, this.element);
  /** @type {Photo | undefined} */ #photo;
  /** @type {{hovered?: Mark, crosshair?: Point}} */ #pointing = {};
  #isPhotoStale = false;
  #frame = 0;

  /** @param {() => void} painted Called in each frame that changed. */
  constructor(painted) {
    this.painted = painted;
    new ResizeObserver(([{ contentRect }]) => this.view.resize(contentRect)).observe(this.element);
  }

  get shownMarks() {
    const { marks = [], selected } = this.sheet ?? {};
    return this.hidesBoxes ? marks.filter((mark) => mark === selected) : marks;
  }

  /** @param {{photo: Photo, sheet: Sheet}} [shown] Nothing empties the stage. */
  show(shown) {
    this.#photo = shown?.photo;
    this.sheet = shown?.sheet;
    this.#pointing = {};
    this.hidesBoxes = false;
    this.paintedAt = Infinity;
    this.view.fit(shown?.photo.size);
  }

  /** @param {{hovered?: Mark, crosshair?: Point}} pointing */
  point(pointing) {
    this.#pointing = pointing;
    this.repaint();
  }

  repaint() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.#isPhotoStale) this.#paintPhoto();
      const attention = { ...this.#pointing, selected: this.sheet?.selected };
      if (this.sheet) drawOverlay(this.#svg, this.view, this.shownMarks, attention);
      else this.#svg.replaceChildren();
      this.painted();
    });
  }

  #repaintPhoto() {
    this.#isPhotoStale = true;
    this.repaint();
  }

  /** The canvas is as large as the stage, never as the photo, so a frame costs the same for any photo. */
  #paintPhoto() {
    this.#isPhotoStale = false;
    const [canvas, photo, { stage, scale, x, y }] = [this.#canvas, this.#photo, this.view];
    const [width, height] = [stage.width, stage.height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.resetTransform();
    pen.clearRect(0, 0, width, height);
    if (!photo) return;
    const bitmap = photo.bitmapFor(this.view.isZoomed ? scale * devicePixelRatio : 0, () => this.#repaintPhoto());
    pen.scale(width / stage.width, height / stage.height);
    pen.imageSmoothingEnabled = scale < SQUARE_PIXELS_FROM;
    pen.drawImage(bitmap, x, y, photo.size.width * scale, photo.size.height * scale);
    this.paintedAt = Math.min(this.paintedAt, performance.now());
  }
}
