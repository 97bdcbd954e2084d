// What the gateway pushes, and the WebSocket that it comes on.

/**
 * @typedef {{node: string, role: string}} Gateway
 * @typedef {{from: string, to: string, rtt: number, conns: number, loss: number, up: boolean,
 *   inferred: boolean, backup: boolean}} Edge
 * @typedef {{to: string, path: string[], rtt: number, changes: number, winner: string,
 *   spares: {path: string[], rtt: number}[], spareState: string}} Route
 * @typedef {{observer: string, ts: number, nodes: Gateway[], edges: Edge[],
 *   routes: Route[]}} Network
 * @typedef {{worker: number, core: number, busy_s: number, frames_published: number,
 *   frames_delivered: number, bytes_published: number, bytes_delivered: number,
 *   bytes_relayed: number, frames_dropped: Record<string, number>,
 *   bundles_dropped: Record<string, number>}} Worker
 * @typedef {{peer: string, state: string, inferred: boolean, metered: boolean,
 *   transport: string, lanes: object[],
 *   rtt_ms: number?, loss: number?, bytes_sent: number, bytes_received: number}} Link
 * @typedef {{client: string, tenant: string, topic: string, behind_bytes: number,
 *   when_behind: string, slowing: boolean}} Subscription
  * @typedef {{kind: string, name: string, topic: string, frames: number, bytes: number,
 *   age_s: number, full: boolean}} Holding
 * @typedef {{format: number, version: string, uptime_ms: number, faults: string[],
 *   warnings: string[], workers: Worker[], links: Link[], slowest: Subscription[],
 *   store: {held: Holding[]}, network: Network}} Update
 */

const FORMAT = 1;
const STALE_AFTER_MS = 2500;
const REDIAL_AFTER_SILENCE_MS = 15000;
const RETRY_MS_MIN = 250;
const RETRY_MS_MAX = 4000;

/**
 * Stays connected for as long as the page is open.
 * @param {(update: Update) => void} onUpdate
 * @param {(ageMs: number?) => void} onStale Is called again and again until the next update, with
 *   the age of the last, if there was one.
 */
export function follow(onUpdate, onStale) {
  const url = new URL("api/dashboard", location.href.replace(/^http/, "ws"));
  /** @type {WebSocket?} */
  let socket = null;
  /** @type {number?} */
  let updatedAt = null;
  let heardAt = 0;
  let retryMs = RETRY_MS_MIN;

  function dial() {
    heardAt = Date.now();
    socket = new WebSocket(url);
    socket.onclose = redial;
    socket.onmessage = (event) => {
      /** @type {Update} */
      const update = JSON.parse(event.data);
      if (update.format !== FORMAT) {
        location.reload(); // The gateway was upgraded, and has another page.
        return;
      }
      heardAt = updatedAt = Date.now();
      retryMs = RETRY_MS_MIN;
      onUpdate(update);
    };
  }

  function redial() {
    if (socket) {
      socket.onclose = socket.onmessage = null;
      socket.close();
    }
    socket = null;
    setTimeout(dial, retryMs);
    retryMs = Math.min(2 * retryMs, RETRY_MS_MAX);
    check();
  }

  function check() {
    const now = Date.now();
    if (socket && now - heardAt > REDIAL_AFTER_SILENCE_MS) {
      redial(); // A path that has gone dark closes nothing.
    } else if (!socket || now - (updatedAt || heardAt) > STALE_AFTER_MS) {
      onStale(updatedAt && now - updatedAt);
    }
  }

  dial();
  setInterval(check, 500);
}
