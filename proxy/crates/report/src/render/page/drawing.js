// Draws the timeline. It draws at most one bar for each pixel of a row, so a frame costs about the
// same whatever the number of calls.

import { FAILED, REFUSED, bars, counted, element, firstWhere, formatTime, requestsOf, run, tickStep } from "./run.js";

/** @import {ApiRequest, Bar, Timeline} from "./run.js" */
/** @typedef {{name: string, rows: Bar[][], top: number, height: number}} Lane */
/** @typedef {[at: number, total: number][]} RunningTotal */

export const GUTTER = innerWidth < 600 ? 96 : 150;
const CHART_HEIGHT = 36;
const [WALKS_TOP, CHOSEN_TOP, CPU_TOP, CALLS_TOP, SERVICES_TOP] = [20, 44, 76, 120, 164];
const SERVICE_HEIGHT = 34;
const MOST_SERVICES = 12;
const [STARTS_PART, CORE_PART] = [1, 9];
const INK = "#10141b";

export const canvas = /** @type {HTMLCanvasElement} */ (element("timeline"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
/** @type {{from: number, length: number, chosen?: Bar}} */
export const view = { from: 0, length: run.wall };
const calls = bars.filter((bar) => run.labels[bar[3]].call);
const callTime = runningCallTime();
const services = run.services.slice(0, MOST_SERVICES);
const LANES_TOP = SERVICES_TOP + services.length * SERVICE_HEIGHT;
const { lanes, height } = layOut();

/** The time that all calls have taken up to each moment. Its slope is the calls in flight. */
function runningCallTime() {
  const changes = calls.flatMap(([start, duration]) => [[start, 1], [start + duration, -1]]);
  changes.sort((a, b) => a[0] - b[0]);
  let [total, inFlight, last] = [0, 0, 0];
  return changes.map(([at, change]) => {
    total += inFlight * (at - last);
    [inFlight, last] = [inFlight + change, at];
    return /** @type {[number, number]} */ ([at, total]);
  });
}

/** Packs each lane's bars into rows in which none overlap. */
function layOut() {
  // Browsers refuse a canvas that is much taller.
  const tallest = Math.min(110, 7000 / Math.max(run.lanes.length, 1));
  let top = LANES_TOP;
  const lanes = run.lanes.map(({ name, bars }) => {
    /** @type {Bar[][]} */
    const rows = [];
    /** @type {number[]} */
    const ends = [];
    for (const bar of bars) {
      let row = ends.findIndex((end) => end <= bar[0]);
      if (row < 0) row = rows.push([]) - 1;
      rows[row].push(bar);
      ends[row] = bar[0] + bar[1];
    }
    const lane = { name, rows, top, height: Math.min(tallest, rows.length * 16 + 6) };
    top += lane.height;
    return lane;
  });
  return { lanes, height: top };
}

/** @param {RunningTotal} totals @param {number} at */
function totalAt(totals, at) {
  const next = firstWhere(totals, (point) => point[0] > at);
  if (next === 0) return 0;
  const [from, low] = totals[next - 1];
  if (next === totals.length) return low;
  const [to, high] = totals[next];
  return low + ((high - low) * (at - from)) / (to - from);
}

export const plotWidth = () => Math.max(canvas.clientWidth - GUTTER, 1);
/** @param {number} time */
const xOf = (time) => GUTTER + ((time - view.from) / view.length) * plotWidth();
/** @param {number} x */
export const timeOf = (x) => view.from + ((x - GUTTER) / plotWidth()) * view.length;
const style = getComputedStyle(canvas);
/** @param {string} name */
const colour = (name) => style.getPropertyValue(`--${name}`);
/** @param {Lane} lane */
const rowHeight = (lane) => (lane.height * 0.9) / lane.rows.length;
/** @param {RunningTotal} totals @param {number} x */
const rateAt = (totals, x) =>
  (totalAt(totals, timeOf(x + 1)) - totalAt(totals, timeOf(x))) / (view.length / plotWidth());

/** @param {string} fill @param {number} x @param {number} y @param {number} w @param {number} h */
function box(fill, x, y, w, h) {
  pen.fillStyle = fill;
  pen.fillRect(x, y, w, h);
}

/**
 * Writes text if it fits in the room.
 * @param {string} fill @param {string} text @param {number} x @param {number} y
 */
function write(fill, text, x, y, room = Infinity) {
  if (pen.measureText(text).width > room) return;
  pen.fillStyle = fill;
  pen.fillText(text, x, y);
}

/** A name's end, which tells it from its neighbours, in the gutter. @param {string} name */
function fitted(name) {
  let kept = name.slice(-40);
  while (pen.measureText(kept).width > GUTTER - 16) kept = kept.slice(1);
  return kept === name ? name : `…${kept}`;
}

/** @param {number} start @param {number} end @returns {[x: number, width: number]} */
function clipped(start, end) {
  const left = Math.max(xOf(start), GUTTER);
  return [left, Math.min(xOf(end), canvas.clientWidth) - left];
}

function drawAxis() {
  const step = tickStep((view.length * 90) / plotWidth());
  for (let tick = Math.ceil(view.from / step); tick * step < view.from + view.length; tick++) {
    const x = Math.round(xOf(tick * step));
    box(colour("rule"), x, 4, 1, height);
    write(colour("faint"), formatTime(tick * step, step), x + 4, 10, canvas.clientWidth - x - 4);
  }
  write(colour("faint"), "walk", 0, WALKS_TOP + 9);
  for (const [name, start, duration] of run.walks) {
    const [x, width] = clipped(start, start + duration);
    if (width <= 0) continue;
    box(colour("rule"), x, WALKS_TOP, Math.max(width - 2, 1), 18);
    write(colour("text"), name, x + 5, WALKS_TOP + 9, width - 8);
  }
}

/**
 * @param {string} name @param {RunningTotal} totals @param {number} top
 * @param {number} limit where the dashed line goes @param {string} limitName
 */
function drawChart(name, totals, top, limit, limitName) {
  const rates = Array.from({ length: plotWidth() }, (_, x) => rateAt(totals, GUTTER + x));
  // A limit far above the chart would flatten it.
  const peak = Math.max(1, ...rates);
  const isNear = limit <= Math.max(2 * peak, 10);
  const scale = CHART_HEIGHT / Math.max(isNear ? limit : 0, peak);
  const [bottom, fill, faint] = [top + CHART_HEIGHT, colour(`part-${CORE_PART}`), colour("faint")];
  rates.forEach((rate, x) => box(fill, GUTTER + x, bottom - rate * scale, 1, rate * scale));
  const accent = colour("accent");
  for (let x = GUTTER; isNear && x < canvas.clientWidth; x += 8) {
    box(accent, x, Math.round(bottom - limit * scale), 4, 1);
  }
  write(faint, name, 0, top + 10);
  if (isNear) write(accent, limitName, 0, top + 25, GUTTER);
  // A rate is a difference of large sums, so 8 can come out as 8.0000001.
  else write(faint, `up to ${Math.ceil(peak - 0.001)}`, 0, top + 25);
}

/** @param {Lane} lane @param {string[]} fills */
function drawLane(lane, fills) {
  box(colour("rule"), 0, Math.round(lane.top), canvas.clientWidth, 1);
  if (lane.height >= 12) write(colour("text"), fitted(lane.name), 0, lane.top + Math.min(lane.height / 2, 12));
  const thickness = Math.max(rowHeight(lane) - 1, 0.5);
  lane.rows.forEach((row, position) => {
    const y = lane.top + lane.height * 0.05 + position * rowHeight(lane) + 1;
    let next = firstWhere(row, (bar) => bar[0] + bar[1] >= view.from);
    while (next < row.length && row[next][0] <= view.from + view.length) {
      const [start, duration, wait, label, call] = row[next];
      const [x, width] = clipped(start, start + duration);
      const waited = Math.max(clipped(start, start + wait)[1], 0);
      const rest = width - waited;
      if (waited > 0) box(fills[STARTS_PART], x, y + thickness * 0.4, waited, thickness * 0.2);
      const fill = fills[run.labels[label].part];
      box(fill, x + waited, y, rest > 4 ? rest - 1 : Math.max(rest, 1), thickness);
      const requests = rest > 8 ? requestsOf.get(call) : undefined;
      if (requests) {
        drawRequests(requests, y, thickness);
      } else if (thickness >= 12 && rest > 30) {
        write(INK, run.labels[label].name, x + waited + 4, y + thickness / 2 + 1, rest - 8);
      }
      const drawnUntil = timeOf(x + Math.max(width, 1));
      next = Math.max(next + 1, firstWhere(row, (bar) => bar[0] + bar[1] > drawnUntil));
    }
  });
}

/**
 * Opens a call's bar: a mark for each request, and a gap for each back-off.
 * @param {ApiRequest[]} requests @param {number} y @param {number} thickness
 */
function drawRequests(requests, y, thickness) {
  for (const [start, duration, backoff, , trouble] of requests) {
    const [gapX, gap] = clipped(start - backoff, start);
    if (gap > 0) {
      pen.clearRect(gapX, y, gap, thickness);
      box(colour("refused"), gapX, y + thickness * 0.4, gap, Math.max(thickness * 0.2, 0.5));
    }
    const [x, width] = clipped(start, start + duration);
    const fill = colour(trouble === REFUSED ? "refused" : trouble === FAILED ? "failed" : "request");
    if (width >= 0) box(fill, x, y, Math.max(width - 1, 1), thickness);
  }
}

/** Draws the chosen call large and by name, and frames it in its lane. @param {string[]} fills */
function drawChosen(fills) {
  const bar = view.chosen;
  write(colour("faint"), "chosen call", 0, CHOSEN_TOP + 13);
  if (!bar) return write(colour("faint"), "None. Click a bar, or search.", GUTTER + 5, CHOSEN_TOP + 13);
  const [start, duration, wait, label, call] = bar;
  const [x, width] = clipped(start, start + duration);
  if (width < 0) return;
  const { part, name, subject } = run.labels[label];
  const waited = Math.max(clipped(start, start + wait)[1], 0);
  const top = CHOSEN_TOP + 14;
  box(fills[STARTS_PART], x, top + 5, waited, 3);
  box(fills[part], x + waited, top, Math.max(width - waited, 2), 13);
  drawRequests(requestsOf.get(call) ?? [], top, 13);
  const texts = [`${name} ${subject}`, subject, name];
  const text = texts.find((text) => pen.measureText(text).width <= canvas.clientWidth - x) ?? "";
  write(colour("text"), text, x, CHOSEN_TOP + 6);
  for (const lane of lanes) {
    const row = lane.rows.findIndex((row) => row[firstWhere(row, (it) => it[0] >= start)] === bar);
    pen.strokeStyle = colour("text");
    const y = lane.top + lane.height * 0.05 + row * rowHeight(lane);
    if (row >= 0) pen.strokeRect(x - 1.5, y - 0.5, width + 3, rowHeight(lane) + 2);
  }
}

/** Whole seconds, and more of them where one would be too narrow to see. */
const binLength = () => Math.ceil((view.length * 4) / plotWidth() / 1e6) * 1e6;

/**
 * The requests a second, and those of them that were refused, in the bin that begins there.
 * @param {ApiRequest[]} requests @param {number} from
 */
function ratesFrom(requests, from) {
  const [first, last] = [from, from + binLength()].map((at) => firstWhere(requests, (it) => it[0] >= at));
  const refused = requests.slice(first, last).filter((request) => request[4] === REFUSED).length;
  return [last - first, refused].map((count) => (count * 1e6) / binLength());
}

/** @param {Timeline["services"][number]} service @param {number} position */
function drawService({ name, requests }, position) {
  const [bottom, bin] = [SERVICES_TOP + (position + 1) * SERVICE_HEIGHT - 4, binLength()];
  const starts = Array.from({ length: view.length / bin + 2 }, (_, n) => (Math.floor(view.from / bin) + n) * bin);
  const rates = starts.map((from) => ratesFrom(requests, from));
  const peak = Math.max(...rates.map(([all]) => all));
  const [scale, fill] = [(SERVICE_HEIGHT - 8) / Math.max(peak, 1), colour(`part-${CORE_PART}`)];
  rates.forEach(([all, refused], n) => {
    const [x, width] = clipped(starts[n], starts[n] + bin);
    if (width <= 1) return;
    box(fill, x, bottom - all * scale, width - 1, all * scale);
    box(colour("refused"), x, bottom - all * scale, width - 1, refused * scale);
  });
  write(colour("text"), fitted(name), 0, bottom - 20);
  write(colour("faint"), `up to ${Math.ceil(peak)}/s`, 0, bottom - 7);
}

export function draw() {
  canvas.style.height = `${height}px`;
  const density = Math.min(devicePixelRatio, 2);
  [canvas.width, canvas.height] = [canvas.clientWidth * density, height * density];
  pen.scale(density, density);
  pen.font = `12px ${style.fontFamily}`;
  pen.textBaseline = "middle";
  drawAxis();
  drawChart("core's CPU", run.samples, CPU_TOP, 1, "one CPU");
  drawChart("calls in flight", callTime, CALLS_TOP, run.parallelism, run.limit);
  services.forEach(drawService);
  const fills = run.parts.map((_, part) => colour(`part-${part}`));
  for (const lane of lanes) drawLane(lane, fills);
  drawChosen(fills);

  const end = view.from + view.length;
  const count = calls.filter((bar) => bar[0] <= end && bar[0] + bar[1] >= view.from).length;
  const [from, to] = [view.from, end].map((time) => formatTime(time, view.length / 100));
  element("view").textContent = `${from} to ${to}, ${counted(count, "call")}`;
}

/** What the charts say at a point, if it is in one. @param {number} x @param {number} y */
export function chartAt(x, y) {
  if (x < GUTTER || y < CPU_TOP || y >= LANES_TOP) return undefined;
  if (y >= SERVICES_TOP) {
    const { name, requests } = services[Math.floor((y - SERVICES_TOP) / SERVICE_HEIGHT)];
    const [all, refused] = ratesFrom(requests, Math.floor(timeOf(x) / binLength()) * binLength());
    return `${name}\n${counted(+all.toFixed(1), "request")} a second, ${+refused.toFixed(1)} of them refused`;
  }
  const [cpus, inFlight] = [run.samples, callTime].map((totals) => +rateAt(totals, x).toFixed(1));
  const at = formatTime(timeOf(x), view.length / 1000);
  return `At ${at}\ncore uses ${counted(cpus, "CPU")}\n${counted(inFlight, "call")} in flight`;
}

/** @param {number} x @param {number} y */
export function barAt(x, y) {
  if (x < GUTTER || y < LANES_TOP) return undefined;
  const lane = lanes.find((lane) => y < lane.top + lane.height);
  const row = lane?.rows[Math.floor((y - lane.top - lane.height * 0.05) / rowHeight(lane))] ?? [];
  const within = (/** @type {number} */ slack) => {
    const bar = row[firstWhere(row, (bar) => bar[0] + bar[1] >= timeOf(x - slack))];
    return bar && bar[0] <= timeOf(x + slack) ? bar : undefined;
  };
  return within(0) ?? within(3);
}
