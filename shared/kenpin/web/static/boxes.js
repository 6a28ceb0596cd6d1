/** Boxes over a photo, for looking at. */
import { make } from "./dom.js";

/** @typedef {{label: string, confidence?: number | null, box: number[]}} Detection */

// Light enough for dark captions. Yellow is kept for doubt.
const VIVID = ["#4cc9ff", "#ff7ac8", "#7dea6a", "#ff9a4d", "#b79cff", "#3ee6c4", "#ff7070"];
const PALE = ["#d9e6f2", "#c9b08a"];

/** @type {Map<string, string>} */
const dealt = new Map();

/**
 * A label's name picks its colour, or the next free one, so that the first nine labels on a page never look alike.
 * @param {string} label
 */
export function colourOf(label) {
  const known = dealt.get(label);
  if (known) return known;
  let hash = 0;
  for (const letter of label) hash = (hash * 131 + (letter.codePointAt(0) ?? 0)) % 100_003;
  const liked = [...VIVID.map((_, step) => VIVID[(hash + step) % VIVID.length]), ...PALE];
  const taken = new Set(dealt.values());
  const colour = liked.find((each) => !taken.has(each)) ?? liked[0];
  dealt.set(label, colour);
  return colour;
}

/**
 * Begin anew, for another photo.
 * @param {string[]} labels The most important first.
 */
export function dealColours(labels) {
  dealt.clear();
  labels.forEach(colourOf);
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
