/** Boxes over a photo, for looking at. */
import { make } from "./dom.js";

/** @typedef {{label: string, confidence?: number | null, box: number[]}} Detection */

/**
 * The same light colour for a label on every page.
 * @param {string} label
 */
export function colourOf(label) {
  let hash = 0;
  for (const letter of label) hash = (hash * 131 + (letter.codePointAt(0) ?? 0)) % 100_003;
  return `hsl(${(hash * 137.5) % 360} 88% 66%)`;
}

/** @param {string} label */
export function swatch(label) {
  const square = make("span", { className: "swatch" });
  square.style.background = colourOf(label);
  return square;
}

/**
 * Replace the boxes in a `.photo`. Those that score under `faintBelow` are dashed.
 * @param {HTMLElement} photo
 * @param {Detection[]} detections
 * @param {{width: number, height: number}} size
 * @param {number} [faintBelow]
 */
export function showBoxes(photo, detections, { width, height }, faintBelow = 0) {
  for (const old of photo.querySelectorAll(".box")) old.remove();
  for (const { label, confidence, box: [x1, y1, x2, y2] } of [...detections].reverse()) {
    const caption = confidence == null ? label : `${label} ${confidence.toFixed(2)}`;
    const box = make("div", { className: "box" }, make("span", {}, caption));
    box.classList.toggle("faint", (confidence ?? 1) < faintBelow);
    box.classList.toggle("at-top", y1 / height < 0.07);
    box.classList.toggle("at-right", x1 / width > 0.75);
    const insets = [y1 / height, 1 - x2 / width, 1 - y2 / height, x1 / width];
    box.style.inset = insets.map((share) => `${share * 100}%`).join(" ");
    box.style.setProperty("--colour", colourOf(label));
    photo.append(box);
  }
}
