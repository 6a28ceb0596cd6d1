/** Several people's boxes on one photo. Each person has a letter, a line style and a colour. */
import { make } from "/static/web/dom.js";

/** @typedef {{label: string, box: number[]}} Drawn */

const COLOURS = ["#ffc247", "#5cc8ff", "#ff8ad8", "#a5f06b", "#c7a8ff"];
const DASHES = ["none", "9 5", "2 4", "12 4 2 4", "5 5"];

/** @param {number} answer */
export const letterOf = (answer) => String.fromCharCode(65 + answer);

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {number} answer
 */
export function styledAs(element, answer) {
  element.style.setProperty("--colour", COLOURS[answer % COLOURS.length]);
  element.style.strokeDasharray = DASHES[answer % DASHES.length];
  return element;
}

/** @param {number} answer */
export const markOf = (answer) => styledAs(make("span", { className: "mark" }, letterOf(answer)), answer);

/** @param {Drawn} drawn */
export function outline({ label, box: [x1, y1, x2, y2] }) {
  return svg("rect", { x: x1, y: y1, width: x2 - x1, height: y2 - y1 }, svg("title", {}, label));
}

/**
 * @param {string} words
 * @param {number[]} box
 * @param {number} size
 */
export function caption(words, [x1, y1], size) {
  const place = { x: x1, y: Math.max(y1 - 0.3 * size, size), "font-size": size, "stroke-dasharray": "none" };
  return svg("text", place, words);
}

/** @param {Drawn[]} objects */
export function boundsOf(objects) {
  return [Math.min, Math.min, Math.max, Math.max].map((pick, side) => pick(...objects.map(({ box }) => box[side])));
}

/**
 * A square view of these objects, with some of their surroundings.
 * @param {Drawn[]} objects
 */
export function viewOf(objects) {
  const [x1, y1, x2, y2] = boundsOf(objects);
  const side = 1.4 * Math.max(x2 - x1, y2 - y1);
  return `${(x1 + x2 - side) / 2} ${(y1 + y2 - side) / 2} ${side} ${side}`;
}
