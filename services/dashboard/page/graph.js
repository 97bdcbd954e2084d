// Draws the mesh. A label that would cover another is left out until a gateway at one end of its
// link is pointed at.

import { classes, show, svg } from "./dom.js";
import { percent, printable, rtt, several } from "./format.js";
import { isShort, LABEL_HEIGHT, posesOn, Room } from "./labels.js";
import { isInMiddle, layOut } from "./layout.js";

/** @typedef {import("./layout.js").Point} Point */
/** @typedef {import("./mesh.js").Mesh} Mesh */
/** @typedef {import("./mesh.js").Place} Place */
/** @typedef {import("./mesh.js").Span} Span */
/** @typedef {import("./labels.js").Curve & {span: Span, style: string}} Curve */

export const CROWD = 16;
const DENSE_SPANS = 150;
const NAME_WIDTH_MAX = 120;

const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);
ruler.font = "bold 12px system-ui, sans-serif";

/**
 * Cuts the middle out of a long name, since names often differ only at one end.
 * @param {string} name
 */
function shortened(name) {
  const letters = [...printable(name)];
  let text = letters.join("");
  for (
    let kept = letters.length >> 1;
    kept > 0 && ruler.measureText(text).width > NAME_WIDTH_MAX;
    --kept
  ) {
    text = [...letters.slice(0, kept), "…", ...letters.slice(-kept)].join("");
  }
  return text;
}

/**
 * On a crowded ring a straight link would graze the gateways between its ends, so it bows inward.
 * Any link keeps clear of a gateway in the middle.
 * @param {Point} from @param {Point} to @param {boolean} isCrowded @param {boolean} hasMiddle
 */
function bendOf(from, to, isCrowded, hasMiddle) {
  const clearance = 60;
  const half = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const distance = Math.hypot(half.x, half.y);
  if ([from, to].some(isInMiddle)) {
    return half;
  }
  if (hasMiddle && distance < clearance / 2) {
    const scale = (2 * clearance) / length;
    return { x: half.x + (to.y - from.y) * scale, y: half.y - (to.x - from.x) * scale };
  }
  const pull = isCrowded ? Math.min(0.5, (40 + length / 3) / Math.max(distance, 1)) : 0;
  return { x: half.x * (1 - pull), y: half.y * (1 - pull) };
}

/**
 * What stands in place of figures that no longer hold.
 * @param {Span} span
 */
function faultOf(span) {
  return span.lanes === 0 ? "down" : span.isUnknown ? "unknown" : "";
}

/** @param {Span} span */
function tooltipOf(span) {
  const facts = faultOf(span)
    ? [faultOf(span)]
    : [rtt(span.rtt), several(span.lanes, "lane"), `${percent(span.loss)} loss`];
  const kinds = classes({ inferred: span.isInferred, backup: span.isBackup });
  return svg("title", {}, printable(`${span.a} – ${span.b}: ${facts.join(", ")} ${kinds}`));
}

/** @param {Curve} curve */
function drawCurve({ span, from, bend, to, style }) {
  const [start, middle, end] = [from, bend, to].map(
    ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`,
  );
  return svg("path", { class: style, d: `M${start}Q${middle} ${end}` }, tooltipOf(span));
}

/**
 * Nothing, if there is no room.
 * @param {Curve} curve @param {Room} room @param {boolean} isCrowded
 */
function drawLabel(curve, room, isCrowded) {
  const { span, style } = curve;
  const text = faultOf(span) || `${rtt(span.rtt)} ×${span.lanes}`;
  const [width, height] = [6.2 * text.length + 10, LABEL_HEIGHT];
  const pose = posesOn(curve, width, isCrowded).find((each) => room.claim(each, width));
  if (!pose) {
    return [];
  }
  const transform = `translate(${pose.x} ${pose.y}) rotate(${(pose.angle * 180) / Math.PI})`;
  return svg(
    "g",
    { class: style, transform },
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: height / 2 }),
    svg("text", {}, text),
    tooltipOf(span),
  );
}

/**
 * The name points away from the ring: level if there is room, and else like a spoke.
 * @param {Place} place @param {Point} at @param {boolean} isCrowded @param {boolean} isFaded
 */
function drawPlace(place, at, isCrowded, isFaded) {
  const size = isCrowded ? 5.5 : 10;
  const isMiddle = isInMiddle(at);
  const angle = isMiddle ? Math.PI / 2 : Math.atan2(at.y, at.x);
  const [dx, dy] = [Math.cos(angle), Math.sin(angle)];
  const isSpoke = isCrowded && !isMiddle;
  const role = isCrowded
    ? ""
    : classes({
        "this gateway": place.isObserver,
        [place.isObserver ? "· global" : "global"]: place.isGlobal,
        unreachable: !place.isReachable,
      });
  const isAbove = !isSpoke && dy < -0.8;
  const anchor = !isSpoke && Math.abs(dy) > 0.8 ? "middle" : dx < 0 ? "end" : "start";
  const [x, y] = [dx * (size + 7), dy * (size + (isSpoke ? 7 : 13)) - (isAbove && role ? 14 : 0)];
  const width = ruler.measureText(shortened(place.name)).width;
  const turn = isSpoke ? (angle * 180) / Math.PI + (dx < 0 ? 180 : 0) : 0;
  const style = classes({
    node: true,
    global: place.isGlobal,
    observer: place.isObserver,
    unreachable: !place.isReachable,
    faded: isFaded,
  });
  return svg(
    "g",
    { class: style, "data-name": place.name, transform: `translate(${at.x} ${at.y})` },
    svg("rect", isMiddle ? { x: -width / 2, y: y - 9, width, height: role ? 32 : 18, rx: 6 } : {}),
    svg("circle", { r: size }),
    svg(
      "g",
      { transform: `translate(${x} ${y}) rotate(${turn})`, "text-anchor": anchor },
      svg("text", {}, shortened(place.name)),
      svg("text", { class: "role", y: 14 }, role),
    ),
    svg("title", {}, printable(place.name)),
  );
}

/** @param {Span} span @param {string?} focus */
function isNear(span, focus) {
  return focus !== null && (span.a === focus || span.b === focus || span.leadsTo.has(focus));
}

/**
 * The least important come first. Each starts at its end with fewer paths, where there is room.
 * @param {Mesh} mesh @param {Map<string, Point>} points @param {Set<string>} flipped
 * @param {string?} focus
 */
function curvesOf({ places, spans }, points, flipped, focus) {
  const hasMiddle = [...points.values()].some(isInMiddle);
  const chosen = spans.filter(({ leadsTo }) => leadsTo.size > 0);
  const paths = new Map(
    places.map(({ name }) => [name, chosen.filter(({ a, b }) => a === name || b === name).length]),
  );
  if (focus !== null) {
    paths.set(focus, Infinity); // All that is labelled meets there.
  }
  const curves = spans.map((span) => {
    const [from, to] = [span.a, span.b]
      .sort((a, b) => Number(paths.get(a)) - Number(paths.get(b)))
      .map((name) => /** @type {Point} */ (points.get(name)));
    const marks = {
      down: span.lanes === 0,
      inferred: span.isInferred,
      chosen: span.leadsTo.size > 0,
      flipped: [...span.leadsTo].some((name) => flipped.has(name)),
    };
    const rank = Object.values(marks).lastIndexOf(true) + 1;
    const near = isNear(span, focus);
    const style = classes({
      edge: true,
      ...marks,
      unknown: span.isUnknown,
      near,
      faded: focus !== null && !near,
    });
    return {
      span,
      from,
      to,
      bend: bendOf(from, to, places.length > CROWD, hasMiddle),
      rank,
      style,
    };
  });
  return curves.sort((a, b) => a.rank - b.rank);
}

/**
 * @param {Element} graph @param {Mesh} mesh
 * @param {Set<string>} flipped Destinations whose paths are new.
 * @param {string?} focus A gateway whose links and path stand out.
 */
export function drawGraph(graph, mesh, flipped, focus) {
  const isCrowded = mesh.places.length > CROWD;
  const isDense = mesh.spans.length > DENSE_SPANS;
  const names = Math.max(
    ...mesh.places.map(({ name }) => ruler.measureText(shortened(name)).width),
  );
  const margin = isCrowded
    ? { x: names + 16, y: names + 10 }
    : { x: Math.max(names, 90) + 24, y: 52 };
  const least = isCrowded ? { x: 760, y: 660 } : { x: 520, y: 360 }; // Below that it is scaled.
  const [width, height] = [
    Math.max(graph.clientWidth, least.x),
    Math.max(graph.clientHeight, least.y),
  ];
  const [x, y] = [width / 2 - margin.x, height / 2 - margin.y];
  const points = layOut(mesh, { x: Math.min(x, 1.7 * y), y: Math.min(y, 1.3 * x) });
  const curves = curvesOf(mesh, points, flipped, focus);

  const room = new Room([...points.values()]);
  if ([...points.values()].some(isInMiddle)) {
    room.claim({ x: 0, y: 27, angle: 0 }, Math.max(names, 60));
  }
  const labelled = curves
    .filter((curve) =>
      focus !== null
        ? isNear(curve.span, focus)
        : curve.rank > 0 || !(isDense || (isCrowded && isShort(curve))),
    )
    .reverse();
  // A short link's label has only one place to go.
  labelled.sort((a, b) => Number(isShort(b)) - Number(isShort(a)));
  const near = new Set([focus, ...labelled.flatMap(({ span }) => [span.a, span.b])]);

  graph.setAttribute("viewBox", `${-width / 2} ${-height / 2} ${width} ${height}`);
  graph.classList.toggle("dense", isDense);
  show(
    graph,
    svg("g", {}, ...curves.map(drawCurve)),
    svg("g", {}, ...labelled.flatMap((curve) => drawLabel(curve, room, isCrowded))),
    svg(
      "g",
      {},
      ...mesh.places.map((place) => {
        const at = /** @type {Point} */ (points.get(place.name));
        return drawPlace(place, at, isCrowded, focus !== null && !near.has(place.name));
      }),
    ),
  );
}
