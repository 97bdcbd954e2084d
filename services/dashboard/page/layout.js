// Where the gateways go. That depends only on who is linked to whom, so a flip moves nothing.

/** @typedef {import("./mesh.js").Mesh} Mesh */
/** @typedef {{x: number, y: number}} Point */

const SMALL_RING_MAX = 5;
const MIDDLE_SHARE = 0.3;

/**
 * Without inferred links, which come and go.
 * @param {Mesh} mesh @returns {Map<string, string[]>}
 */
function neighboursIn({ places, spans }) {
  const neighbours = new Map(places.map(({ name }) => [name, /** @type {string[]} */ ([])]));
  for (const { a, b } of spans.filter((span) => !span.isInferred)) {
    (neighbours.get(a) || []).push(b);
    (neighbours.get(b) || []).push(a);
  }
  return neighbours;
}

/**
 * A walk that visits the least connected neighbour first, which keeps most links short.
 * @param {string[]} names @param {Map<string, string[]>} neighbours
 */
function ringOrder(names, neighbours) {
  const left = new Set(names);
  /** @type {string[]} */
  const order = [];
  /** @param {string} name */
  const around = (name) => neighbours.get(name) || [];
  /** @param {string} name */
  function visit(name) {
    if (left.delete(name)) {
      order.push(name);
      [...around(name)]
        .sort()
        .sort((a, b) => around(a).length - around(b).length)
        .forEach(visit);
    }
  }
  names.forEach(visit);
  return order;
}

/**
 * Points on an ellipse about the origin, from the left and clockwise, at equal distances.
 * @param {number} count @param {Point} radius @returns {Point[]}
 */
function onEllipse(count, radius) {
  const steps = 720;
  const points = Array.from({ length: steps + 1 }, (_, i) => {
    const angle = (2 * Math.PI * i) / steps;
    return { x: -radius.x * Math.cos(angle), y: -radius.y * Math.sin(angle) };
  });
  let length = 0;
  const lengths = points.map((point, i) => {
    const last = points[Math.max(i - 1, 0)];
    return (length += Math.hypot(point.x - last.x, point.y - last.y));
  });
  return Array.from({ length: count }, (_, i) => {
    return points[lengths.findIndex((each) => each >= (length * i) / count)];
  });
}

/** @param {Point} point */
export function isInMiddle({ x, y }) {
  return x === 0 && y === 0;
}

/**
 * A ring that starts with the observer. A gateway that most others hang on goes in the middle.
 * @param {Mesh} mesh @param {Point} radius @returns {Map<string, Point>}
 */
export function layOut(mesh, radius) {
  const neighbours = neighboursIn(mesh);
  const names = [...mesh.places]
    .sort((a, b) => Number(b.isObserver) - Number(a.isObserver))
    .map(({ name }) => name);
  const [first, second] = [...neighbours].sort(([, a], [, b]) => b.length - a.length);
  const hasMiddle =
    !second ||
    (names.length > SMALL_RING_MAX &&
      first[1].length > MIDDLE_SHARE * names.length &&
      first[1].length > second[1].length + 1);
  const ring = ringOrder(
    names.filter((name) => !hasMiddle || name !== first[0]),
    neighbours,
  );
  const points = onEllipse(ring.length, radius);
  return new Map(names.map((name) => [name, points[ring.indexOf(name)] || { x: 0, y: 0 }]));
}
