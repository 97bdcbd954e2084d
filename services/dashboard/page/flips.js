// Finds the changes of path between one update and the next.

/** @typedef {import("./feed.js").Network} Network */
/** @typedef {import("./feed.js").Route} Route */

/**
 * @typedef {object} Flip
 * @property {number} ts
 * @property {string} to
 * @property {Route} [before] Missing, like `after`, if there was no route.
 * @property {Route} [after]
 * @property {number} changes More than one if they came faster than updates.
 */

const FLIPS_MAX = 100;
const RECENT_MS = 5000;

/** @param {Network} network */
function routesOf(network) {
  return new Map(network.routes.map((route) => [route.to, route]));
}

export class Flips {
  constructor() {
    /** @type {Flip[]} The latest comes first. */
    this.all = [];
    /** @type {Network?} */
    this.network = null;
  }

  /** @param {Network} network */
  add(network) {
    const [earlier, later] = [routesOf(this.network || network), routesOf(network)];
    for (const to of new Set([...earlier.keys(), ...later.keys()])) {
      const [before, after] = [earlier.get(to), later.get(to)];
      const changes = before && after ? after.changes - before.changes : 1;
      if (changes > 0 || String(before && before.path) !== String(after && after.path)) {
        this.all.unshift({ ts: network.ts, to, before, after, changes });
      }
    }
    this.all.splice(FLIPS_MAX);
    this.network = network;
  }

  /** The destinations whose paths have just changed. */
  recent() {
    const since = this.network ? this.network.ts - RECENT_MS : Infinity;
    return new Set(this.all.filter((flip) => flip.ts > since).map((flip) => flip.to));
  }
}
