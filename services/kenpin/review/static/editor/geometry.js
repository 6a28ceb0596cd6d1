/** Boxes as `[x1, y1, x2, y2]`, in pixels of the upright photo unless a name says otherwise. */

/** @typedef {[number, number, number, number]} Box */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{width: number, height: number}} Size */
/** @typedef {{x: -1 | 0 | 1, y: -1 | 0 | 1}} Grip The edges held: -1 is left or top, 1 right or bottom, 0 neither. */

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {Box} box */
export const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);

/** @param {Box} box @returns {Point} */
export const centre = ([x1, y1, x2, y2]) => ({ x: (x1 + x2) / 2, y: (y1 + y2) / 2 });

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** @param {Box} a @param {Box} b */
export const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

/** @param {Box} box @param {Point} point */
export function contains([x1, y1, x2, y2], { x, y }, margin = 0) {
  return x >= x1 - margin && x <= x2 + margin && y >= y1 - margin && y <= y2 + margin;
}

/**
 * Two edges in order, inside the photo and at least a pixel apart.
 * @param {number} a @param {number} b @param {number} limit
 */
function span(a, b, limit) {
  const low = clamp(Math.min(a, b), 0, limit - 1);
  return [low, clamp(Math.max(a, b), low + 1, limit)];
}

/**
 * The box between any two opposite corners.
 * @param {Point} a @param {Point} b @param {Size} photo
 * @returns {Box}
 */
export function between(a, b, photo) {
  const [x1, x2] = span(Math.round(a.x), Math.round(b.x), photo.width);
  const [y1, y2] = span(Math.round(a.y), Math.round(b.y), photo.height);
  return [x1, y1, x2, y2];
}

/**
 * The box stops at the photo's edge and keeps its size.
 * @param {Box} box @param {Point} by @param {Size} photo
 * @returns {Box}
 */
export function moved([x1, y1, x2, y2], by, photo) {
  const x = clamp(Math.round(by.x), -x1, photo.width - x2);
  const y = clamp(Math.round(by.y), -y1, photo.height - y2);
  return [x1 + x, y1 + y, x2 + x, y2 + y];
}

/**
 * The held edges land on whole pixels, and may pass their opposites. The others stay exactly where they were.
 * @param {Box} box @param {Grip} grip @param {Point} by @param {Size} photo
 * @returns {Box}
 */
export function resized([x1, y1, x2, y2], grip, by, photo) {
  /** @param {number} low @param {number} high @param {number} side @param {number} shift @param {number} limit */
  function along(low, high, side, shift, limit) {
    if (side < 0) return span(Math.round(low + shift), high, limit);
    return side > 0 ? span(low, Math.round(high + shift), limit) : [low, high];
  }
  const [left, right] = along(x1, x2, grip.x, by.x, photo.width);
  const [top, bottom] = along(y1, y2, grip.y, by.y, photo.height);
  return [left, top, right, bottom];
}

/**
 * The edges within `reach` of a point, {0, 0} inside the box, or null away from it.
 * The middle of even a tiny box is left for moving it.
 * @param {Box} box @param {Point} point @param {number} reach
 * @returns {Grip | null}
 */
export function gripAt(box, point, reach) {
  if (!contains(box, point, reach)) return null;
  /** @param {number} at @param {number} low @param {number} high */
  function side(at, low, high) {
    const inward = Math.min(reach, (high - low) / 4);
    if (at < low + inward) return -1;
    return at > high - inward ? 1 : 0;
  }
  return { x: side(point.x, box[0], box[2]), y: side(point.y, box[1], box[3]) };
}

/**
 * What lies under a point, smallest first, so that a large box never hides a small one.
 * @template {{box: Box}} T
 * @param {T[]} things @param {Point} point @param {number} reach
 */
export function under(things, point, reach) {
  /** @param {T} thing */
  const missed = ({ box }) => Number(!contains(box, point) && area(box) > (4 * reach) ** 2);
  const near = things.filter(({ box }) => contains(box, point, reach));
  return near.sort((a, b) => missed(a) - missed(b) || area(a.box) - area(b.box));
}
