// The run that the page shows, and how its figures are written. Times are microseconds.
// render/html.rs joins the modules and drops their imports, so each import takes one line.

/** @typedef {[start: number, duration: number, wait: number, label: number, call: number]} Bar */
/** @typedef {[start: number, duration: number, backoff: number, operation: number, trouble: number, call: number]} ApiRequest */
/** @typedef {{part: number, call: boolean, name: string, subject: string, outcome: string, sent: boolean}} Label */
/**
 * @typedef {object} Timeline
 * @property {number} wall
 * @property {number} parallelism
 * @property {string} limit what to call that number
 * @property {string[]} parts
 * @property {[name: string, start: number, duration: number][]} walks
 * @property {[at: number, cpu: number][]} samples
 * @property {Label[]} labels
 * @property {{name: string, bars: Bar[]}[]} lanes
 * @property {{name: string, requests: ApiRequest[]}[]} services the most troubled first
 * @property {string[]} operations
 */

export const [REFUSED, FAILED] = [1, 2];
const MINUTE = 60e6;

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {Timeline} */
export const run = JSON.parse(element("timeline-data").textContent ?? "");
export const bars = run.lanes.flatMap((lane) => lane.bars);
/** @type {Map<number, ApiRequest[]>} by their call's number */
export const requestsOf = new Map();
for (const request of run.services.flatMap((service) => service.requests).sort((a, b) => a[0] - b[0])) {
  if (request[5] > 0 && !requestsOf.get(request[5])?.push(request)) requestsOf.set(request[5], [request]);
}

/**
 * The position of the first item that passes a test which all later items pass too.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} test
 */
export function firstWhere(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * In the units of the tables.
 * @param {number} time @param {number} [precision] the smallest difference to show
 * @returns {string}
 */
export function formatTime(time, precision = time / 100) {
  const [unit, name] = time >= 1e6 ? [1e6, "s"] : [1e3, "ms"];
  const digits = Math.max(0, Math.ceil(-Math.log10(Math.max(precision, 1) / unit) - 1e-9));
  if (time < 2 * MINUTE) return time === 0 ? "0" : `${(time / unit).toFixed(digits)} ${name}`;
  const seconds = Number((time / 1e6).toFixed(digits));
  return `${Math.floor(seconds / 60)} min${seconds % 60 ? ` ${(seconds % 60).toFixed(digits)} s` : ""}`;
}

/** The round time between ticks that are at least so far apart. @param {number} least */
export function tickStep(least) {
  const unit = least > MINUTE / 2 ? MINUTE : 1;
  const power = 10 ** Math.max(Math.floor(Math.log10(least / unit)), 0) * unit;
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
