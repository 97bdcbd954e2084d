// Turns the gateway's counters into rates.

/** @typedef {import("./feed.js").Update} Update */
/** @typedef {Pick<Update, "uptime_ms" | "workers" | "links">} Sample */
/** @typedef {(sample: Sample) => number} Counter */

const HISTORY_MS = 60000;
const WINDOW_MS = 900;

export class Rates {
  constructor() {
    /** @type {Sample[]} The oldest comes first. */
    this.samples = [];
  }

  /** @param {Update} update */
  add({ uptime_ms, workers, links }) {
    this.samples = this.samples.filter((old) => old.uptime_ms >= uptime_ms - HISTORY_MS);
    this.samples.push({ uptime_ms, workers, links });
  }

  /** For when the gateway may have restarted. */
  forget() {
    this.samples = [];
  }

  /**
   * Growth per second.
   * @param {Counter} counter
   */
  now(counter) {
    return this.at(this.samples.length - 1, counter);
  }

  /** @param {Counter} counter @returns {[number, number][]} Each rate's age in ms, and the rate. */
  history(counter) {
    const latest = this.samples[this.samples.length - 1].uptime_ms;
    return this.samples
      .slice(1)
      .map((each, i) => [latest - each.uptime_ms, this.at(i + 1, counter)]);
  }

  /** @param {number} index @param {Counter} counter */
  at(index, counter) {
    const after = this.samples[index];
    let first = index;
    while (first > 0 && after.uptime_ms - this.samples[first].uptime_ms < WINDOW_MS) {
      --first;
    }
    const before = this.samples[first];
    const growth = counter(after) - counter(before);
    return growth > 0 ? (1000 * growth) / (after.uptime_ms - before.uptime_ms) : 0;
  }
}
