/** The boxes over the photo, in pixels of the stage, so that lines and captions keep their size at any zoom. */
import { colourOf } from "/static/web/boxes.js";
import { centre, clamp, overlap } from "./geometry.js";
import { render, shape } from "./shapes.js";

/** @import {Box, Point} from "./geometry.js" */
/** @import {Mark} from "./sheet.js" */
/** @import {Viewport} from "./viewport.js" */
/** @typedef {{mark: Mark, at: Box, colour: string}} Placed A mark as it is on the stage. */

const CROWD = 40; // With more boxes in view than this, captions would hide the goods, and shrink to a sign.
const DOUBTS_NAMED = 100;
const GHOSTS_NAMED = 3; // the likeliest
const CAPTION_HEIGHT = 19;
const SIGNS = { sure: "", doubtful: "? ", ghost: "+ " };
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
const isCoarse = matchMedia("(any-pointer: coarse)");

/** @param {string} name @param {Box} box */
const rectangle = (name, [x, y, x2, y2], stroke = "none") =>
  shape("rect", { class: name, x, y, width: Math.max(x2 - x, 1), height: Math.max(y2 - y, 1), stroke });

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
 * @param {{selected?: Mark, hovered?: Mark, crosshair?: Point}} attention
 */
export function drawOverlay(svg, view, marks, { selected, hovered, crosshair }) {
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
    ...ofKind("doubtful").slice(0, DOUBTS_NAMED),
    ...(isCrowded ? [] : ofKind("sure")),
    ...ofKind("ghost").slice(0, GHOSTS_NAMED),
  ];
  const edge = view.toStage([0, 0, view.photo.width, view.photo.height]);
  const inQuestion = chosen.filter(({ mark }) => mark.kind !== "sure");
  const { x = -1, y = -1 } = crosshair ?? {};
  const layers = [
    [rectangle("edge", edge)],
    inQuestion.map(({ at }) => shape("path", { class: "shade", d: trace(edge) + trace(at) })),
    [`M${x} 0V${height}`, `M0 ${y}H${width}`].map((d) => shape("path", { class: "crosshair", d })),
    pointed.map(({ at }) => rectangle("hovered", at)),
    ...["ghost", "sure", "doubtful"].map((kind) =>
      placed.filter(({ mark }) => mark.kind === kind).flatMap((each) => outline(each, isCrowded)),
    ),
    captions([...chosen, ...pointed], named, view, isCrowded),
    chosen.map(selection),
  ];
  render(
    svg,
    layers.map((layer) => shape("g", {}, layer)),
  );
}

/**
 * A dark line under the coloured one shows on any ground. A crowd is clearer without.
 * @param {Placed} placed @param {boolean} isCrowded
 */
function outline({ mark: { kind }, at, colour }, isCrowded) {
  const line = rectangle(`outline ${kind}`, at, colour);
  return isCrowded && kind === "sure" ? [line] : [rectangle(`halo ${kind}`, at), line];
}

/**
 * No caption covers another: it goes above its box, or inside, or below, or is left out.
 * @param {Placed[]} needed @param {Placed[]} wanted @param {Viewport} view @param {boolean} isCrowded
 */
function captions(needed, wanted, { stage }, isCrowded) {
  /** @type {Box[]} */
  const taken = [];
  const drawn = [...needed, ...wanted].flatMap(({ mark, at, colour }, index) => {
    const isNeeded = index < needed.length;
    const text = isCrowded && !isNeeded ? SIGNS[mark.kind].trim() : captionOf(mark);
    const width = Math.ceil(ruler.measureText(text).width) + 10;
    const x = clamp(at[0] - 1, 0, stage.width - width);
    const lift = isNeeded ? 5 : 0;
    const places = [at[1] - CAPTION_HEIGHT - lift, at[1], at[3]].map((top) => {
      const y = clamp(top, 0, stage.height - CAPTION_HEIGHT);
      return /** @type {Box} */ ([x, y, x + width, y + CAPTION_HEIGHT]);
    });
    const place = places.find((box) => !taken.some((other) => overlap(box, other)));
    if (!place) return [];
    taken.push(place);
    const plate = shape("rect", { width, height: CAPTION_HEIGHT, fill: colour });
    const where = { class: `caption ${mark.kind}`, transform: `translate(${x} ${place[1]})` };
    return shape("g", where, [plate, shape("text", { x: 5, y: 14 }, text)]);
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
  return shape("g", { class: "selection" }, [rectangle("frame", at), ...handles]);
}
