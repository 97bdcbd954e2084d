// The mesh as an undirected graph, with the observer's paths marked on it.

/**
 * @typedef {object} Place A gateway.
 * @property {string} name
 * @property {boolean} isGlobal
 * @property {boolean} isObserver
 * @property {boolean} isReachable
 *
 * @typedef {object} Span A link: its two ends' reports, merged as the router does.
 * @property {string} a
 * @property {string} b
 * @property {number} rtt
 * @property {number} lanes It is down if there are none.
 * @property {number} loss
 * @property {boolean} isUnknown Both ends are out of reach, so what they last said may be old.
 * @property {boolean} isInferred
 * @property {boolean} isBackup
 * @property {Set<string>} leadsTo The destinations whose paths take it.
 *
 * @typedef {{places: Place[], spans: Span[]}} Mesh
 */

/**
 * Names hold no commas.
 * @param {string} a @param {string} b
 */
function keyOf(a, b) {
  return [a, b].sort().join();
}

/**
 * The last advertisement of a gateway that has died still lists its links. So a link is down unless
 * both ends report it. An inferred one is then left out: it is on trial, or has been given up.
 * @param {import("./feed.js").Update} update
 */
function reportsIn({ network: { observer, nodes, edges }, links }) {
  const advertisers = new Set(nodes.map(({ node }) => node));
  const reported = new Set(edges.map(({ from, to }) => `${from},${to}`));
  const down = { rtt: -1, conns: 0, loss: 0, up: false, inferred: false, backup: false };
  return [
    ...edges.flatMap((edge) => {
      if (reported.has(`${edge.to},${edge.from}`) || !advertisers.has(edge.to)) {
        return [edge];
      }
      return edge.inferred ? [] : [{ ...edge, conns: 0 }];
    }),
    ...links
      .filter(({ state }) => state === "unreachable")
      .map(({ peer }) => ({ ...down, from: observer, to: peer })),
  ].filter(({ from, to }) => from !== to);
}

/** @param {import("./feed.js").Update} update @returns {Mesh} */
export function meshOf(update) {
  const { observer, nodes, routes } = update.network;
  const reachable = new Set([observer, ...routes.map(({ to }) => to)]);
  const edges = reportsIn(update);
  /** @type {Map<string, Span>} */
  const spans = new Map();
  for (const edge of edges) {
    const [a, b] = [edge.from, edge.to].sort();
    const other = spans.get(keyOf(a, b));
    const measured = [edge.rtt, other ? other.rtt : -1].filter((ms) => ms >= 0);
    spans.set(keyOf(a, b), {
      a,
      b,
      rtt: measured.length > 0 ? Math.min(...measured) : -1,
      lanes: Math.min(edge.conns, other ? other.lanes : Infinity),
      loss: Math.max(edge.loss, other ? other.loss : 0),
      isUnknown: !reachable.has(a) && !reachable.has(b),
      isInferred: edge.inferred || Boolean(other && other.isInferred),
      isBackup: edge.backup || Boolean(other && other.isBackup),
      leadsTo: new Set(),
    });
  }
  for (const { to, path } of routes) {
    path.forEach((hop, i) => {
      const span = spans.get(keyOf(i === 0 ? observer : path[i - 1], hop));
      if (span) {
        span.leadsTo.add(to);
      }
    });
  }
  const names = new Set([
    ...reachable,
    ...nodes.map(({ node }) => node),
    ...edges.map(({ to }) => to),
  ]);
  const globals = new Set(nodes.filter(({ role }) => role === "global").map(({ node }) => node));
  return {
    places: [...names].sort().map((name) => ({
      name,
      isGlobal: globals.has(name),
      isObserver: name === observer,
      isReachable: reachable.has(name),
    })),
    spans: [...spans.values()],
  };
}
