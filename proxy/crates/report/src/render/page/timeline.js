// The timeline's controls: zooming, moving, and choosing a call, by mouse, keyboard or touch.

import { callsOf, showDetails, showMatches, tooltipOf } from "./calls.js";
import { GUTTER, barAt, canvas, chartAt, draw, plotWidth, timeOf, view } from "./drawing.js";
import { element, run } from "./run.js";

/** @import {Bar} from "./run.js" */

const SHORTEST_VIEW = 100;
/** A press that moves by fewer pixels is a click or a tap. */
const SLACK = 5;

/** @param {number} from @param {number} length */
function show(from, length) {
  view.length = Math.min(Math.max(length, SHORTEST_VIEW), run.wall);
  view.from = Math.min(Math.max(from, 0), run.wall - view.length);
  element("tooltip").hidden = true;
  draw();
}

/** @param {number} factor @param {number} [x] the place that stays still */
function zoom(factor, x = GUTTER + plotWidth() / 2) {
  const length = Math.max(view.length / factor, SHORTEST_VIEW);
  show(timeOf(x) - ((x - GUTTER) / plotWidth()) * length, length);
}

/** @param {number} pixels */
const move = (pixels) => show(timeOf(GUTTER + pixels), view.length);

/** @param {Bar} bar */
function choose(bar) {
  view.chosen = bar;
  showDetails(bar, choose);
  show(bar[0] - bar[1] * 0.1, bar[1] * 1.2);
  element("details").focus({ preventScroll: true });
  element("details").scrollIntoView();
}

/** @param {MouseEvent} event */
function pointAt(event) {
  const corner = canvas.getBoundingClientRect();
  return { x: event.clientX - corner.left, y: event.clientY - corner.top };
}

/** @param {PointerEvent} event */
function showTooltip(event) {
  const { x, y } = pointAt(event);
  const [tooltip, bar] = [element("tooltip"), barAt(x, y)];
  const text = bar ? tooltipOf(bar) : chartAt(x, y);
  tooltip.hidden = text === undefined;
  tooltip.textContent = text ?? "";
  tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 8)}px`;
}

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
  0: () => show(0, run.wall),
  ArrowLeft: () => move(-100),
  ArrowRight: () => move(100),
};

element("zoom-in").addEventListener("click", () => zoom(2));
element("zoom-out").addEventListener("click", () => zoom(0.5));
element("zoom-reset").addEventListener("click", () => show(0, run.wall));
canvas.addEventListener("dblclick", (event) => zoom(event.shiftKey ? 0.25 : 4, pointAt(event).x));
const press = { from: 0, last: 0, dragged: false };
canvas.addEventListener("pointerdown", (event) => {
  Object.assign(press, { from: event.clientX, last: event.clientX, dragged: false });
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  if (!event.buttons) return showTooltip(event);
  press.dragged ||= Math.abs(event.clientX - press.from) > SLACK;
  if (!press.dragged) return;
  move(press.last - event.clientX);
  press.last = event.clientX;
});
canvas.addEventListener("click", (event) => {
  const { x, y } = pointAt(event);
  const bar = press.dragged ? undefined : barAt(x, y);
  if (bar) choose(bar);
});
canvas.addEventListener("pointerleave", () => (element("tooltip").hidden = true));
canvas.addEventListener("keydown", (event) => {
  const action = KEYS[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
canvas.addEventListener("wheel", (event) => {
  // A plain scroll is left to the page. A pinch arrives as a scroll with Ctrl.
  const zooms = event.ctrlKey || event.metaKey;
  if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
  event.preventDefault();
  if (zooms) zoom(2 ** Math.max(-1, Math.min(1, -event.deltaY / 100)), pointAt(event).x);
  else move(event.deltaX);
});
const search = /** @type {HTMLInputElement} */ (element("search"));
search.addEventListener("input", () => showMatches(search.value, choose));
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.isComposing) element("matches").querySelector("button")?.click();
});
for (const row of document.querySelectorAll("button.resource")) {
  const [slowest] = callsOf.get(row.textContent ?? "") ?? [];
  row.addEventListener("click", () => slowest && choose(slowest));
}
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

for (const item of element("legend").querySelectorAll(".api")) item.toggleAttribute("hidden", !run.services.length);
for (const part of [...new Set(run.labels.map((label) => label.part))].sort((a, b) => b - a)) {
  const [item, swatch] = [document.createElement("li"), document.createElement("span")];
  swatch.style.background = `var(--part-${part})`;
  item.append(swatch, run.parts[part]);
  element("legend").prepend(item);
}
draw();
