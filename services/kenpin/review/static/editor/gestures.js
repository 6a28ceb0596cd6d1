/**
 * Mouse, pen and fingers on the stage. A tap selects. A drag moves or resizes the selected box, and anywhere else
 * draws a new one, so a box can be drawn inside another.
 */
import { between, distance, gripAt, moved, resized, under } from "./geometry.js";

/** @import {Grip, Point} from "./geometry.js" */
/** @import {Sheet} from "./sheet.js" */
/** @import {Stage} from "./stage.js" */
/**
 * @typedef {{from: Point, move: (to: Point) => void, tap?: () => void, end?: () => void, abandon?: () => void}} Drag
 */

const RESIZE_CURSORS = ["nwse", "ns", "nesw", "ew", "", "ew", "nesw", "ns", "nwse"];

/** In pixels of the stage: how near counts as on an edge, and how far a press may wander and still be a tap. */
const precision = (/** @type {PointerEvent} */ event) =>
  event.pointerType === "touch" ? { reach: 22, slop: 9 } : { reach: 7, slop: 4 };

export class Gestures {
  /** @type {Map<number, Point>} */ #pointers = new Map();
  /** @type {Drag | undefined} */ #drag;
  /** @type {Point | undefined} */ #lastTap;
  #hasMoved = false;

  /** @param {Stage} stage @param {() => string} labelToDraw */
  constructor(stage, labelToDraw) {
    this.stage = stage;
    this.labelToDraw = labelToDraw;
    const { element } = stage;
    element.addEventListener("pointerdown", (event) => this.#down(event));
    element.addEventListener("pointermove", (event) => this.#move(event));
    element.addEventListener("pointerup", (event) => this.#up(event));
    element.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId) && this.abandon());
    element.addEventListener("pointerleave", () => stage.point({}));
    element.addEventListener("contextmenu", (event) => event.preventDefault());
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get isDragging() {
    return this.#drag !== undefined;
  }

  abandon() {
    const drag = this.#drag;
    this.#drag = undefined;
    drag?.abandon?.();
  }

  /** @param {MouseEvent} event @returns {Point} */
  #at(event) {
    const { left, top } = this.stage.element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  /** @param {PointerEvent} event */
  #down(event) {
    const { sheet, element } = this.stage;
    if (!sheet) return;
    element.setPointerCapture(event.pointerId);
    element.focus();
    this.#pointers.set(event.pointerId, this.#at(event));
    this.abandon();
    this.#hasMoved = false;
    if (this.#pointers.size > 1) return;
    this.#drag = event.button !== 0 || event.altKey ? this.#panning(this.#at(event)) : this.#editing(sheet, event);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const at = this.#at(event);
    const before = this.#pointers.get(event.pointerId);
    if (!before) return this.#hover(event);
    this.#pointers.set(event.pointerId, at);
    const other = [...this.#pointers.values()].find((point) => point !== at);
    if (other) {
      this.stage.view.pan({ x: (at.x - before.x) / 2, y: (at.y - before.y) / 2 });
      const middle = { x: (at.x + other.x) / 2, y: (at.y + other.y) / 2 };
      this.stage.view.zoom(Math.max(distance(at, other), 1) / Math.max(distance(before, other), 1), middle);
    } else if (this.#drag) {
      this.#hasMoved ||= distance(at, this.#drag.from) > precision(event).slop;
      if (!this.#hasMoved) return;
      this.stage.point({});
      this.#drag.move(at);
    }
  }

  /** @param {PointerEvent} event */
  #up(event) {
    const drag = this.#drag;
    this.#drag = undefined;
    this.#pointers.delete(event.pointerId);
    (this.#hasMoved ? drag?.end : drag?.tap)?.();
    this.#hover(event);
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const { sheet, view, element } = this.stage;
    if (!sheet || event.pointerType === "touch") return;
    const [at, grip] = [this.#at(event), this.#grip(sheet, event)];
    const resizing = grip && RESIZE_CURSORS[3 * grip.y + grip.x + 4];
    element.style.cursor = resizing ? `${resizing}-resize` : grip ? "move" : "";
    const [hovered] = under(this.stage.shownMarks, view.toPhoto(at), precision(event).reach / 2 / view.scale);
    this.stage.point({ hovered, crosshair: grip ? undefined : at });
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 33;
    const [x, y] = [-event.deltaX * unit, -event.deltaY * unit];
    // A touchpad reports a pinch as small turns of the wheel with Ctrl held.
    const speed = event.ctrlKey && Math.abs(y) < 50 ? 0.01 : 0.0025;
    if (event.shiftKey || Math.abs(x) > Math.abs(y)) this.stage.view.pan({ x, y });
    else this.stage.view.zoom(Math.exp(y * speed), this.#at(event));
  }

  /** @param {Sheet} sheet @param {PointerEvent} event @returns {Grip | null} */
  #grip({ selected }, event) {
    const { view } = this.stage;
    if (!selected || event.shiftKey) return null;
    return gripAt(selected.box, view.toPhoto(this.#at(event)), precision(event).reach / view.scale);
  }

  /** @param {Point} from @returns {Drag} */
  #panning(from) {
    let last = from;
    this.stage.element.style.cursor = "grabbing";
    const move = (/** @type {Point} */ to) => {
      this.stage.view.pan({ x: to.x - last.x, y: to.y - last.y });
      last = to;
    };
    return { from, move };
  }

  /** @param {Sheet} sheet @param {PointerEvent} event @returns {Drag} */
  #editing(sheet, event) {
    const { view } = this.stage;
    const [from, grip, held, gesture] = [this.#at(event), this.#grip(sheet, event), sheet.selected, Symbol()];
    const { reach, slop } = precision(event);
    const start = view.toPhoto(from);
    const abandon = () => sheet.abandon(gesture);
    const tap = () => {
      const stack = under(this.stage.shownMarks, start, reach / 2 / view.scale);
      // Tapping again goes on to the box beneath, but the smallest always comes first.
      const again = this.#lastTap && distance(this.#lastTap, from) <= slop && held ? stack.indexOf(held) : -1;
      this.#lastTap = from;
      sheet.select(stack[(again + 1) % stack.length]);
    };
    if (held && grip) {
      const move = (/** @type {Point} */ to) => {
        const now = view.toPhoto(to);
        const by = { x: now.x - start.x, y: now.y - start.y };
        const box = grip.x || grip.y ? resized(held.box, grip, by, view.photo) : moved(held.box, by, view.photo);
        sheet.edit({ box }, gesture);
      };
      return { from, move, tap, end: () => sheet.changed(), abandon };
    }
    let box = between(start, start, view.photo);
    const move = (/** @type {Point} */ to) => {
      box = between(start, view.toPhoto(to), view.photo);
      if (sheet.selected === held) sheet.add(this.labelToDraw(), box, gesture);
      else sheet.edit({ box }, gesture);
    };
    const end = () => {
      const thinnest = Math.min(box[2] - box[0], box[3] - box[1]);
      if (thinnest < 2 || thinnest * view.scale < 3) abandon();
      else sheet.changed();
    };
    return { from, move, tap, end, abandon };
  }
}
