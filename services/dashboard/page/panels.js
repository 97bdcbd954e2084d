// The tables around the graph.

import { byId, html, show, svg } from "./dom.js";
import { bytes, count, duration, percent, printable, rtt } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./feed.js").Update} Update */
/** @typedef {import("./feed.js").Worker} Worker */
/** @typedef {import("./rates.js").Rates} Rates */

const SPARKLINE_MS_MIN = 10000;

/**
 * @param {string} id @param {string} whenEmpty
 * @param {Record<string, string>} columns Each heading, and the class of its cells.
 * @param {(Child | Child[])[][]} rows
 */
function showTable(id, whenEmpty, columns, rows) {
  const styles = Object.values(columns);
  /** @param {string} tag @param {(Child | Child[])[]} cells */
  const row = (tag, cells) =>
    html("tr", {}, ...cells.map((cell, i) => html(tag, { class: styles[i] }, ...[cell].flat())));
  show(
    byId(id),
    rows.length === 0
      ? html("p", { class: "quiet" }, whenEmpty)
      : html(
          "table",
          {},
          html("thead", {}, row("th", Object.keys(columns))),
          html("tbody", {}, ...rows.map((cells) => row("td", cells))),
        ),
  );
}

/** @param {string} text Somebody else's. */
function named(text) {
  return html("bdi", { title: printable(text) }, printable(text));
}

/** @param {string} style @param {Child[]} children */
function styled(style, ...children) {
  return html("span", { class: style }, ...children);
}

/** @param {{path: string[]}} [route] @returns {Child[]} */
function way(route) {
  if (!route) {
    return ["no route"];
  }
  const relays = route.path.slice(0, -1);
  return relays.length === 0
    ? ["direct"]
    : relays.flatMap((hop, i) => [i ? " › " : "via ", named(hop)]);
}

/** @param {import("./feed.js").Route} route @returns {Child[]} */
function spareOf({ spares, spareState, winner }) {
  if (spares.length === 0) {
    return [styled("quiet", "no disjoint spare")];
  }
  return [
    ...spares.flatMap((spare, i) => [i ? "; " : "", ...way(spare), `, ${rtt(spare.rtt)}`]),
    styled("bad", spareState === "silent" ? " silent" : ""),
    styled("notice", winner === "spare" ? " winning" : ""),
  ];
}

/** @param {[number, number][]} history @param {number} peak */
function sparkline(history, peak) {
  const points = history.map(([age, rate]) => `${-age},${(1 - (0.95 * rate) / peak).toFixed(3)}`);
  const oldest = history.length > 0 ? history[0][0] : 0;
  const span = Math.max(oldest, SPARKLINE_MS_MIN);
  return svg(
    "svg",
    { class: "spark", viewBox: `${-span} 0 ${span} 1.05`, preserveAspectRatio: "none" },
    svg("polygon", { points: `${points.join(" ")} 0,1 ${-oldest},1` }),
    svg("polyline", { points: points.join(" ") }),
  );
}

/** @param {Update} update @param {Rates} rates */
export function showCores({ workers }, rates) {
  /** @param {Worker} worker */
  const moved = (worker) => worker.bytes_published + worker.bytes_delivered + worker.bytes_relayed;
  const histories = workers.map((_, i) => rates.history((sample) => moved(sample.workers[i])));
  const peak = Math.max(1, ...histories.flat().map(([, rate]) => rate));
  const columns = {
    Core: "",
    "Last minute": "",
    Throughput: "number",
    "Frames/s": "number",
    "Drops/s": "number",
    Busy: "number",
  };
  showTable(
    "cores",
    "No workers.",
    columns,
    workers.map(({ core }, i) => {
      /** @param {(worker: Worker) => number} counter */
      const rate = (counter) => rates.now((sample) => counter(sample.workers[i]));
      const drops = rate((worker) =>
        Object.values(worker.frames_dropped).reduce((a, b) => a + b, 0),
      );
      const isShared = workers.filter((worker) => worker.core === core).length > 1;
      const title = [
        `published ${bytes(rate((worker) => worker.bytes_published))}/s`,
        `delivered ${bytes(rate((worker) => worker.bytes_delivered))}/s`,
        `relayed ${bytes(rate((worker) => worker.bytes_relayed))}/s`,
      ].join(", ");
      return [
        [String(core), styled("quiet", isShared ? ` worker ${i}` : "")],
        sparkline(histories[i], peak),
        html("b", { title }, `${bytes(rate(moved))}/s`),
        count(rate((worker) => worker.frames_published + worker.frames_delivered)),
        styled(drops > 0 ? "bad" : "", count(drops)),
        `${Math.min(100, Math.round(100 * rate((worker) => worker.busy_s)))}%`,
      ];
    }),
  );
}

/** @param {Update} update @param {Rates} rates */
export function showDrops({ workers }, rates) {
  const kinds = /** @type {const} */ ([
    ["frames_dropped", "frames"],
    ["bundles_dropped", "bundles, resent"],
  ]);
  const rows = kinds.flatMap(([kind, unit]) => {
    const reasons = new Set(workers.flatMap((worker) => Object.keys(worker[kind])));
    return [...reasons].sort().map((reason) => {
      /** @param {{workers: Worker[]}} sample */
      const total = (sample) =>
        sample.workers.reduce((sum, worker) => sum + (worker[kind][reason] || 0), 0);
      const rate = rates.now(total);
      return [
        reason,
        styled("quiet", unit),
        styled(rate > 0 ? "bad" : "", count(rate)),
        count(total({ workers })),
      ];
    });
  });
  showTable(
    "drops",
    "Nothing has been dropped.",
    { Reason: "", Of: "", "Per s": "number", "In all": "number" },
    rows,
  );
}

/** @param {Update} update @param {Set<string>} flipped */
export function showPaths({ network }, flipped) {
  showTable(
    "paths",
    "No other gateway is reachable.",
    { To: "", Path: "wraps", "Round trip": "number", Spare: "wraps" },
    network.routes.map((route) => [
      html("span", { "data-name": route.to }, named(route.to)),
      styled(flipped.has(route.to) ? "notice" : "", ...way(route)),
      rtt(route.rtt),
      spareOf(route),
    ]),
  );
}

/** @param {import("./flips.js").Flip[]} flips */
export function showFlips(flips) {
  showTable(
    "flips",
    "No path has changed.",
    { Time: "quiet", To: "", Change: "wraps" },
    flips.map(({ ts, to, before, after, changes }) => [
      new Date(ts).toTimeString().slice(0, 8),
      named(to),
      [
        styled("quiet", ...way(before), " → "),
        styled(after ? "" : "bad", ...way(after)),
        styled("quiet", changes > 1 ? ` (${changes} changes)` : ""),
      ],
    ]),
  );
}

/** @param {Update} update @param {Rates} rates */
export function showLinks({ links }, rates) {
  const columns = {
    Peer: "",
    State: "",
    Lanes: "",
    Loss: "number",
    Sent: "number",
    Received: "number",
  };
  showTable(
    "links",
    "This gateway has no links.",
    columns,
    links.map((link) => {
      /** @param {"bytes_sent" | "bytes_received"} counter */
      const rate = (counter) =>
        rates.now((sample) => {
          return (sample.links.find(({ peer }) => peer === link.peer) || link)[counter];
        });
      const isBad = link.state === "silent" || link.state === "unreachable";
      return [
        html("span", { "data-name": link.peer }, named(link.peer)),
        styled(
          isBad ? "bad" : "",
          link.state,
          link.inferred ? ", inferred" : "",
          link.metered ? ", metered" : "",
        ),
        link.lanes.length > 0 ? `${link.lanes.length} ${link.transport}` : "–",
        link.loss === null ? "–" : percent(link.loss),
        `${bytes(rate("bytes_sent"))}/s`,
        `${bytes(rate("bytes_received"))}/s`,
      ];
    }),
  );
}

/** @param {Update} update */
export function showSlowest({ slowest }) {
  showTable(
    "slowest",
    "None is behind.",
    { Client: "", Topic: "", Behind: "number", Effect: "" },
    slowest.map((each) => [
      named(each.client),
      named(each.topic),
      bytes(each.behind_bytes),
      each.slowing
        ? styled("bad", "slows publishers")
        : each.when_behind === "drop"
          ? "may drop"
          : "none yet",
    ]),
  );
}

/** @param {Update} update */
export function showStore({ store }) {
  showTable(
    "store",
    "Nothing is held.",
    { For: "", Held: "number", Oldest: "number" },
    store.held
      .filter((each) => each.frames > 0)
      .map((each) => [
        named(each.kind === "stalled" ? each.topic : each.name),
        styled(each.full ? "bad" : "", bytes(each.bytes), each.full ? ", full" : ""),
        duration(1000 * each.age_s),
      ]),
  );
}

/** @param {Update} update */
export function showHealth({ faults, warnings }) {
  show(
    byId("health"),
    ...faults.map((text) => html("li", { class: "bad" }, printable(text))),
    ...warnings.map((text) => html("li", { class: "notice" }, printable(text))),
  );
}
