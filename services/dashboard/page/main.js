// Joins the feed to the page.

import { byId, show } from "./dom.js";
import { follow } from "./feed.js";
import { Flips } from "./flips.js";
import { duration, printable, several } from "./format.js";
import { CROWD, drawGraph } from "./graph.js";
import { meshOf } from "./mesh.js";
import * as panels from "./panels.js";
import { Rates } from "./rates.js";

const rates = new Rates();
const flips = new Flips();
/** @type {import("./mesh.js").Mesh?} */
let mesh = null;
/** @type {string?} */
let pointedAt = null;

/** @param {string} id @param {string} text */
function say(id, text) {
  show(byId(id), new Text(text));
}

/** @param {boolean} isLive @param {string} text */
function showState(isLive, text) {
  document.body.classList.toggle("live", isLive);
  document.body.classList.toggle("stale", !isLive);
  say("state", text);
}

function redraw() {
  if (mesh) {
    const focus = mesh.places.some(({ name }) => name === pointedAt) ? pointedAt : null;
    drawGraph(byId("graph"), mesh, flips.recent(), focus);
  }
}

/** @param {import("./feed.js").Update} update */
function onUpdate(update) {
  rates.add(update);
  flips.add(update.network);
  mesh = meshOf(update);

  const observer = printable(update.network.observer);
  document.title = `${observer} · Trunkline`;
  document.body.classList.toggle("crowded", mesh.places.length > CROWD);
  say("observer", observer);
  say("about", `version ${update.version}, up ${duration(update.uptime_ms)}`);
  say("size", `${several(mesh.places.length, "gateway")}, ${several(mesh.spans.length, "link")}`);
  showState(true, "live");
  panels.showHealth(update);
  panels.showCores(update, rates);
  panels.showPaths(update, flips.recent());
  panels.showFlips(flips.all);
  panels.showLinks(update, rates);
  panels.showDrops(update, rates);
  panels.showSlowest(update);
  panels.showStore(update);
  redraw();
}

/** @param {number?} ageMs */
function onStale(ageMs) {
  rates.forget();
  showState(
    false,
    ageMs === null ? "cannot connect, trying again" : `stale for ${duration(ageMs)}, reconnecting`,
  );
}

document.addEventListener("pointerover", ({ target }) => {
  const named = /** @type {Element} */ (target).closest("[data-name]");
  const gateway = named && named.getAttribute("data-name");
  if (gateway !== pointedAt) {
    pointedAt = gateway;
    redraw();
  }
});
new ResizeObserver(redraw).observe(byId("mesh"));
follow(onUpdate, onStale);
