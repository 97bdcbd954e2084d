// Figures and names as text.

/**
 * Three digits at most.
 * @param {number} value
 */
function digits(value) {
  return String(Number(value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2)));
}

/** @param {number} value @returns {[string, string]} The digits, and their SI prefix. */
function scaled(value) {
  const prefixes = ["", "k", "M", "G", "T", "P"];
  let step = 0;
  while (value >= 999.5 * 1000 ** step && step < prefixes.length - 1) {
    ++step;
  }
  return [digits(value / 1000 ** step), prefixes[step]];
}

/** @param {number} value */
export function count(value) {
  return scaled(value).join("");
}

/** @param {number} value */
export function bytes(value) {
  return `${scaled(value).join(" ")}B`;
}

/** @param {number} fraction */
export function percent(fraction) {
  return `${digits(100 * fraction)}%`;
}

/** @param {number | null} ms Negative or null if it is not measured. */
export function rtt(ms) {
  if (ms === null || ms < 0) {
    return "? ms";
  }
  return ms < 0.1 ? "<0.1 ms" : `${ms.toFixed(ms < 9.95 ? 1 : 0)} ms`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  /** @type {[number, string][]} */
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = units.find(([least]) => seconds >= 2 * least) || [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

/** @param {number} number @param {string} noun */
export function several(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Spells out the characters that would hide or reorder a name.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(
    /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
