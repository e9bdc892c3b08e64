// The page's zoomable timeline. It draws at most one bar for each pixel of a row, so a frame costs
// about the same whatever the number of calls. Times are microseconds.

/** @typedef {[start: number, duration: number, wait: number, label: number, call: number]} Bar */
/** @typedef {[start: number, duration: number, backoff: number, operation: number, refused: number, call: number]} ApiRequest */
/** @typedef {{part: number, call: boolean, name: string, detail: string}} Label */
/**
 * @typedef {object} Timeline
 * @property {number} wall
 * @property {number} parallelism
 * @property {string[]} parts
 * @property {[name: string, start: number, duration: number][]} walks
 * @property {[at: number, cpu: number][]} samples
 * @property {Label[]} labels
 * @property {{name: string, bars: Bar[]}[]} lanes
 * @property {{name: string, requests: ApiRequest[]}[]} services
 * @property {string[]} operations
 */
/** @typedef {{name: string, rows: Bar[][], top: number, height: number}} Lane */
/** @typedef {[at: number, total: number][]} RunningTotal */

const GUTTER = 130;
const CHART_HEIGHT = 36;
const [WALKS_TOP, CPU_TOP, CALLS_TOP, SERVICES_TOP] = [20, 44, 88, 132];
const SERVICE_HEIGHT = 34;
const MOST_SERVICES = 12;
const REFUSED = "#e5484d";
const [STARTS_PART, CORE_PART] = [1, 9];
const SHORTEST_VIEW = 100;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const canvas = /** @type {HTMLCanvasElement} */ (element("timeline"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
/** @type {Timeline} */
const run = JSON.parse(element("timeline-data").textContent ?? "");
const view = { from: 0, length: run.wall };
const calls = run.lanes.flatMap((lane) => lane.bars).filter((bar) => run.labels[bar[3]].call);
const callTime = runningCallTime();
const services = [...run.services].sort((a, b) => b.requests.length - a.requests.length).slice(0, MOST_SERVICES);
const LANES_TOP = SERVICES_TOP + services.length * SERVICE_HEIGHT;
/** @type {Map<number, ApiRequest[]>} */
const requestsOf = new Map();
for (const request of run.services.flatMap((service) => service.requests).sort((a, b) => a[0] - b[0])) {
  if (request[5] > 0 && !requestsOf.get(request[5])?.push(request)) requestsOf.set(request[5], [request]);
}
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

/**
 * The position of the first item that passes a test which all later items pass too.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} test
 */
function firstWhere(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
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

/** @param {number} time @param {number} [precision] the smallest difference to show */
function formatTime(time, precision = time / 100) {
  const [unit, name] = time >= 1e6 ? [1e6, "s"] : [1e3, "ms"];
  const digits = Math.ceil(-Math.log10(Math.max(precision, 1) / unit) - 1e-9);
  return time === 0 ? "0" : `${(time / unit).toFixed(Math.max(0, digits))} ${name}`;
}

const plotWidth = () => Math.max(canvas.clientWidth - GUTTER, 1);
/** @param {number} time */
const xOf = (time) => GUTTER + ((time - view.from) / view.length) * plotWidth();
/** @param {number} x */
const timeOf = (x) => view.from + ((x - GUTTER) / plotWidth()) * view.length;
/** @param {string} name */
const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
/** @param {Lane} lane */
const rowHeight = (lane) => (lane.height * 0.9) / lane.rows.length;
/** @param {RunningTotal} totals @param {number} x */
const rateAt = (totals, x) =>
  (totalAt(totals, timeOf(x + 1)) - totalAt(totals, timeOf(x))) / (view.length / plotWidth());

/** @param {string} style @param {number} x @param {number} y @param {number} w @param {number} h */
function box(style, x, y, w, h) {
  pen.fillStyle = style;
  pen.fillRect(x, y, w, h);
}

/**
 * Writes text if it fits in the room.
 * @param {string} style @param {string} text @param {number} x @param {number} y
 */
function write(style, text, x, y, room = Infinity) {
  if (pen.measureText(text).width > room) return;
  pen.fillStyle = style;
  pen.fillText(text, x, y);
}

/** @param {number} start @param {number} end @returns {[x: number, width: number]} */
function clipped(start, end) {
  const left = Math.max(xOf(start), GUTTER);
  return [left, Math.min(xOf(end), canvas.clientWidth) - left];
}

function drawAxis() {
  const rough = (view.length * 90) / plotWidth();
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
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
  const scale = CHART_HEIGHT / Math.max(limit, ...rates);
  const [bottom, fill, faint] = [top + CHART_HEIGHT, colour(`part-${CORE_PART}`), colour("faint")];
  rates.forEach((rate, x) => box(fill, GUTTER + x, bottom - rate * scale, 1, rate * scale));
  const accent = colour("accent");
  for (let x = GUTTER; x < canvas.clientWidth; x += 8) {
    box(accent, x, Math.round(bottom - limit * scale), 4, 1);
  }
  write(faint, name, 0, top + 10);
  write(accent, limitName, 0, top + 25);
}

/** @param {Lane} lane @param {string[]} fills */
function drawLane(lane, fills) {
  box(colour("rule"), 0, Math.round(lane.top), canvas.clientWidth, 1);
  const name = lane.name.length > 20 ? `…${lane.name.slice(-19)}` : lane.name;
  if (lane.height >= 12) write(colour("text"), name, 0, lane.top + Math.min(lane.height / 2, 12));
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
        write("#10141b", run.labels[label].name, x + waited + 4, y + thickness / 2 + 1, rest - 8);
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
  for (const [start, duration, backoff, , refused] of requests) {
    const [gapX, gap] = clipped(start - backoff, start);
    if (gap > 0) {
      pen.clearRect(gapX, y, gap, thickness);
      box(REFUSED, gapX, y + thickness * 0.4, gap, Math.max(thickness * 0.2, 0.5));
    }
    const [x, width] = clipped(start, start + duration);
    if (width >= 0) box(refused ? REFUSED : "#10141b66", x, y, Math.max(width - 1, 1), thickness);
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
  const refused = requests.slice(first, last).filter((request) => request[4]).length;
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
    box(REFUSED, x, bottom - all * scale, width - 1, refused * scale);
  });
  write(colour("text"), name.slice(0, 20), 0, bottom - 20);
  write(colour("faint"), `up to ${Math.ceil(peak)} requests/s`, 0, bottom - 7);
}

/** @param {ApiRequest} request */
function describeRequest([, duration, backoff, operation]) {
  const waited = backoff > 0 ? `back-off: ${formatTime(backoff)}\n` : "";
  return `\n${waited}${run.operations[operation]}: ${formatTime(duration)}`;
}

function draw() {
  canvas.style.height = `${height}px`;
  const density = Math.min(devicePixelRatio, 2);
  [canvas.width, canvas.height] = [canvas.clientWidth * density, height * density];
  pen.scale(density, density);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  drawAxis();
  drawChart("core's CPU", run.samples, CPU_TOP, 1, "one CPU");
  drawChart("calls in flight", callTime, CALLS_TOP, run.parallelism, `-parallelism=${run.parallelism}`);
  services.forEach(drawService);
  const fills = run.parts.map((_, part) => colour(`part-${part}`));
  for (const lane of lanes) drawLane(lane, fills);

  const end = view.from + view.length;
  const count = calls.filter((bar) => bar[0] <= end && bar[0] + bar[1] >= view.from).length;
  const [from, to] = [view.from, end].map((time) => formatTime(time, view.length / 100));
  element("view").textContent = `${from} to ${to}, ${count.toLocaleString("en")} calls`;
}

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

/** @param {number} x @param {number} y @returns {string | undefined} */
function describe(x, y) {
  if (x < GUTTER || y < CPU_TOP) return undefined;
  if (y >= SERVICES_TOP && y < LANES_TOP) {
    const { name, requests } = services[Math.floor((y - SERVICES_TOP) / SERVICE_HEIGHT)];
    const [all, refused] = ratesFrom(requests, Math.floor(timeOf(x) / binLength()) * binLength());
    return `${name}\n${+all.toFixed(1)} requests a second, ${+refused.toFixed(1)} of them refused`;
  }
  if (y < LANES_TOP) {
    const [cpus, inFlight] = [run.samples, callTime].map((totals) => rateAt(totals, x).toFixed(1));
    const at = formatTime(timeOf(x), view.length / 1000);
    return `At ${at}\ncore uses ${cpus} CPUs\n${inFlight} calls in flight`;
  }
  const lane = lanes.find((lane) => y < lane.top + lane.height);
  const row = lane?.rows[Math.floor((y - lane.top - lane.height * 0.05) / rowHeight(lane))] ?? [];
  const within = (/** @type {number} */ slack) => {
    const bar = row[firstWhere(row, (bar) => bar[0] + bar[1] >= timeOf(x - slack))];
    return bar && bar[0] <= timeOf(x + slack) ? bar : undefined;
  };
  const bar = within(0) ?? within(3);
  if (!bar) return undefined;
  const { name, detail } = run.labels[bar[3]];
  const waited = bar[2] > 0 ? `\n${formatTime(bar[2])} of it waiting for a process or its turn` : "";
  const requests = requestsOf.get(bar[4]) ?? [];
  const more = requests.length > 20 ? `\nand ${requests.length - 20} more requests` : "";
  const listed = requests.slice(0, 20).map(describeRequest).join("");
  return `${name}: ${formatTime(bar[1])}\n${detail}${waited}${listed}${more}`;
}

/** @param {MouseEvent} event */
function pointAt(event) {
  const corner = canvas.getBoundingClientRect();
  return { x: event.clientX - corner.left, y: event.clientY - corner.top };
}

/** @param {PointerEvent} event */
function showTooltip(event) {
  const { x, y } = pointAt(event);
  const [tooltip, text] = [element("tooltip"), describe(x, y)];
  tooltip.hidden = text === undefined;
  tooltip.textContent = text ?? "";
  tooltip.style.left = `${Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20)}px`;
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
canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
canvas.addEventListener("pointermove", (event) => (event.buttons ? move(-event.movementX) : showTooltip(event)));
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
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

for (const part of [...new Set(run.labels.map((label) => label.part))].sort((a, b) => a - b)) {
  const [item, swatch] = [document.createElement("li"), document.createElement("span")];
  swatch.style.background = `var(--part-${part})`;
  item.append(swatch, run.parts[part]);
  element("legend").append(item);
}
draw();
