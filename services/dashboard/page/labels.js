// Finds room for the labels of links.

/** @typedef {import("./layout.js").Point} Point */
/** @typedef {{from: Point, bend: Point, to: Point}} Curve Quadratic. */
/** @typedef {Point & {angle: number}} Pose */

export const LABEL_HEIGHT = 17;
const SPOTS = [0.5, 0.4, 0.6, 0.3, 0.7, 0.22, 0.78];
const CROWDED_SPOTS_PX = [52, 64, 80, 100, 124, 150, 180];
const SHORT_PX = 110;

/** @param {Point} a @param {Point} b */
function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

/** @param {Curve} curve @param {number} t From 0 to 1. @returns {Pose} */
function along({ from, bend, to }, t) {
  /** @param {"x" | "y"} axis */
  const place = (axis) =>
    (1 - t) ** 2 * from[axis] + 2 * t * (1 - t) * bend[axis] + t ** 2 * to[axis];
  /** @param {"x" | "y"} axis */
  const slope = (axis) => (1 - t) * (bend[axis] - from[axis]) + t * (to[axis] - bend[axis]);
  return { x: place("x"), y: place("y"), angle: Math.atan(slope("y") / slope("x")) };
}

/**
 * Too short for a label to lie along it.
 * @param {Curve} curve
 */
export function isShort({ from, to }) {
  return distance(from, to) < SHORT_PX;
}

/**
 * The best first. In a crowd a level label would cross several links, so it lies along its own,
 * near the start. From a short link it hangs toward the middle.
 * @param {Curve} curve @param {number} width @param {boolean} isCrowded @returns {Pose[]}
 */
export function posesOn(curve, width, isCrowded) {
  if (!isCrowded) {
    return SPOTS.map((t) => ({ ...along(curve, t), angle: 0 }));
  }
  if (isShort(curve)) {
    const { x, y } = along(curve, 0.5);
    const inward = 1 - width / 2 / Math.hypot(x, y);
    return [{ x: x * inward, y: y * inward, angle: Math.atan(y / x) }];
  }
  const spots = CROWDED_SPOTS_PX.map((px) => px / distance(curve.from, curve.to));
  return spots.filter((t) => t < 0.8).map((t) => along(curve, t));
}

/** What is taken, as discs of a label's height. */
export class Room {
  /** @param {Point[]} taken */
  constructor(taken) {
    this.taken = taken;
  }

  /**
   * Takes the space for a label, if it is free.
   * @param {Pose} pose @param {number} width
   */
  claim({ x, y, angle }, width) {
    const steps = Math.ceil(width / 10);
    const discs = Array.from({ length: steps + 1 }, (_, i) => {
      const offset = (i / steps - 0.5) * (width - LABEL_HEIGHT);
      return { x: x + offset * Math.cos(angle), y: y + offset * Math.sin(angle) };
    });
    const isFree = this.taken
      .filter((other) => Math.abs(other.x - x) < width && Math.abs(other.y - y) < width)
      .every((other) => discs.every((disc) => distance(disc, other) > LABEL_HEIGHT + 3));
    if (isFree) {
      this.taken.push(...discs);
    }
    return isFree;
  }
}
