/** Which part of the photo is on the stage. Nothing else knows the size of the display. */
import { centre, clamp } from "./geometry.js";

/** @import {Box, Point, Size} from "./geometry.js" */

const MARGIN = 24;
const MOST_SCALE = 32;

export class Viewport {
  /** @type {Size} */ photo = { width: 1, height: 1 };
  /** @type {Size} */ stage = { width: 1, height: 1 };
  scale = 1;
  /** The photo's top left corner on the stage. */
  x = 0;
  y = 0;

  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
  }

  get fittingScale() {
    const { stage, photo } = this;
    const scale = Math.min((stage.width - 2 * MARGIN) / photo.width, (stage.height - 2 * MARGIN) / photo.height);
    return clamp(scale, 0.001, MOST_SCALE);
  }

  get isZoomed() {
    return this.scale > this.fittingScale * 1.001;
  }

  /** @returns {Point} */
  get middle() {
    return { x: this.stage.width / 2, y: this.stage.height / 2 };
  }

  /** @param {Point} onStage @returns {Point} */
  toPhoto({ x, y }) {
    return { x: (x - this.x) / this.scale, y: (y - this.y) / this.scale };
  }

  /** @param {Box} box @returns {Box} */
  toStage([x1, y1, x2, y2]) {
    const { x, y, scale } = this;
    return [x + x1 * scale, y + y1 * scale, x + x2 * scale, y + y2 * scale];
  }

  /** @param {Size} stage */
  resize(stage) {
    const wasZoomed = this.isZoomed;
    this.stage = stage;
    this.#place(wasZoomed ? this.scale : 0, this.toPhoto(this.middle), this.middle);
  }

  fit(photo = this.photo) {
    this.photo = photo;
    this.#place(0, this.middle, this.middle);
  }

  /** @param {number} factor */
  zoom(factor, around = this.middle) {
    this.#place(this.scale * factor, this.toPhoto(around), around);
  }

  /** @param {Point} by */
  pan(by) {
    this.#place(this.scale, this.toPhoto({ x: 0, y: 0 }), by);
  }

  /** Fill half the stage with a box. @param {Box} box */
  zoomTo(box) {
    const scale = Math.min(this.stage.width / (box[2] - box[0]), this.stage.height / (box[3] - box[1])) / 2;
    this.#place(Math.min(scale, 8), centre(box), this.middle);
  }

  /** Bring a box onto the stage, if it is not there. @param {Box} box */
  reveal(box) {
    const [x1, y1, x2, y2] = this.toStage(box);
    if (x1 >= 0 && y1 >= 0 && x2 <= this.stage.width && y2 <= this.stage.height) return;
    this.#place(this.scale, centre(box), this.middle);
  }

  /**
   * Put a point of the photo at a point of the stage, as nearly as keeps the photo in view.
   * @param {number} scale @param {Point} inPhoto @param {Point} onStage
   */
  #place(scale, inPhoto, onStage) {
    this.scale = clamp(scale, this.fittingScale, MOST_SCALE);
    /** @param {number} wanted @param {number} room @param {number} length */
    const offset = (wanted, room, length) => {
      const slack = Math.max(MARGIN, (room - length * this.fittingScale) / 2);
      return this.isZoomed ? clamp(wanted, room - length * this.scale - slack, slack) : slack;
    };
    this.x = offset(onStage.x - inPhoto.x * this.scale, this.stage.width, this.photo.width);
    this.y = offset(onStage.y - inPhoto.y * this.scale, this.stage.height, this.photo.height);
    this.changed();
  }
}
