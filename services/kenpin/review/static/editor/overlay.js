/** The boxes over the photo. All that look alike share one path, so hundreds cost little more than one. */
import { centre, clamp, overlap } from "./geometry.js";

/** @import {Box, Point} from "./geometry.js" */
/** @import {Mark} from "./sheet.js" */
/** @import {Viewport} from "./viewport.js" */
/** @typedef {{mark: Mark, at: Box, colour: string}} Placed A mark as it is on the stage. */

const CROWD = 40; // With more boxes in view than this, only those that need a look have a caption.
const GHOSTS_NAMED = 3; // the likeliest
const CAPTION_HEIGHT = 19;
const SIGNS = { sure: "", doubtful: "? ", ghost: "+ " };
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
const isCoarse = matchMedia("(any-pointer: coarse)");

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {Box} box */
const trace = ([x1, y1, x2, y2]) => `M${x1} ${y1}H${x2}V${y2}H${x1}Z`;

/** @param {Mark} mark */
function captionOf({ kind, label, confidence }) {
  const score = kind !== "sure" && confidence != null ? ` ${confidence.toFixed(2)}` : "";
  return SIGNS[kind] + label + score;
}

/**
 * @param {SVGSVGElement} svg
 * @param {Viewport} view
 * @param {Mark[]} marks
 * @param {(label: string) => string} colourOf
 * @param {{selected?: Mark, hovered?: Mark, crosshair?: Point}} attention
 */
export function drawOverlay(svg, view, marks, colourOf, { selected, hovered, crosshair }) {
  const { width, height } = view.stage;
  const placed = marks
    .map((mark) => ({
      mark,
      colour: colourOf(mark.label),
      at: /** @type {Box} */ (view.toStage(mark.box).map(Math.round)),
    }))
    .filter(({ at }) => overlap(at, [-1, -1, width + 1, height + 1]));
  const chosen = placed.filter(({ mark }) => mark === selected);
  const pointed = placed.filter(({ mark }) => mark === hovered && mark !== selected);
  const others = placed.filter(({ mark }) => mark !== selected && mark !== hovered);
  const ofKind = (/** @type {Mark["kind"]} */ kind) => others.filter(({ mark }) => mark.kind === kind);
  const isCrowded = placed.filter(({ mark }) => mark.kind !== "ghost").length > CROWD;
  const named = [
    ...ofKind("doubtful").slice(0, CROWD),
    ...(isCrowded ? [] : ofKind("sure")),
    ...ofKind("ghost").slice(0, GHOSTS_NAMED),
  ];
  const edge = trace(view.toStage([0, 0, view.photo.width, view.photo.height]));
  const inQuestion = chosen.filter(({ mark }) => mark.kind !== "sure");
  svg.classList.toggle("crowded", isCrowded);
  svg.replaceChildren(
    shape("path", { class: "edge", d: edge }),
    ...inQuestion.map(({ at }) => shape("path", { class: "shade", d: edge + trace(at) })),
    ...(crosshair
      ? [shape("path", { class: "crosshair", d: `M${crosshair.x} 0V${height}M0 ${crosshair.y}H${width}` })]
      : []),
    ...pointed.map(({ at }) => shape("path", { class: "hovered", d: trace(at) })),
    ...outlines(placed),
    ...captions([...chosen, ...pointed], named, view),
    ...chosen.map(selection),
  );
}

/** @param {Placed[]} placed */
function outlines(placed) {
  /** @type {Map<string, {kind: string, stroke: string, d: string}>} */
  const groups = new Map();
  for (const { mark, at, colour } of placed) {
    const key = mark.kind + colour;
    groups.set(key, { kind: mark.kind, stroke: colour, d: (groups.get(key)?.d ?? "") + trace(at) });
  }
  const layers = ["ghost", "sure", "doubtful"].flatMap((kind) => [...groups.values()].filter((g) => g.kind === kind));
  return layers.flatMap(({ kind, stroke, d }) => [
    shape("path", { class: `halo ${kind}`, d }),
    shape("path", { class: `outline ${kind}`, stroke, d }),
  ]);
}

/**
 * No caption covers another: it goes above its box, or inside, or below, or is left out.
 * @param {Placed[]} needed @param {Placed[]} wanted @param {Viewport} view
 */
function captions(needed, wanted, { stage }) {
  /** @type {Box[]} */
  const taken = [];
  const drawn = [...needed, ...wanted].flatMap(({ mark, at, colour }, index) => {
    const text = captionOf(mark);
    const width = Math.ceil(ruler.measureText(text).width) + 10;
    const x = clamp(at[0] - 1, 0, stage.width - width);
    const lift = index < needed.length ? 5 : 0;
    const places = [at[1] - CAPTION_HEIGHT - lift, at[1], at[3]].map((top) => {
      const y = clamp(top, 0, stage.height - CAPTION_HEIGHT);
      return /** @type {Box} */ ([x, y, x + width, y + CAPTION_HEIGHT]);
    });
    const place = places.find((box) => !taken.some((other) => overlap(box, other)));
    if (!place) return [];
    taken.push(place);
    const plate = shape("rect", { x, y: place[1], width, height: CAPTION_HEIGHT, rx: 3, fill: colour });
    return shape("g", { class: `caption ${mark.kind}` }, plate, shape("text", { x: x + 5, y: place[1] + 14 }, text));
  });
  return drawn.reverse();
}

/** @param {Placed} placed */
function selection({ at }) {
  const [x1, y1, x2, y2] = at;
  const full = isCoarse.matches ? 9 : 4.5;
  const r = clamp(Math.min(x2 - x1, y2 - y1) / 4, full / 2, full);
  const middle = centre(at);
  const points = [
    [x1, y1],
    [x2, y1],
    [x1, y2],
    [x2, y2],
  ];
  if (x2 - x1 > 10 * r) points.push([middle.x, y1], [middle.x, y2]);
  if (y2 - y1 > 10 * r) points.push([x1, middle.y], [x2, middle.y]);
  const handles = points.map(([cx, cy]) => shape("circle", { cx, cy, r }));
  return shape("g", { class: "selection" }, shape("path", { d: trace(at) }), ...handles);
}
