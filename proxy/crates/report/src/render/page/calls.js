// Finds calls by their resource, and tells of one in words.

import { FAILED, REFUSED, bars, counted, element, formatTime, requestsOf, run } from "./run.js";

/** @import {ApiRequest, Bar} from "./run.js" */

const MOST_MATCHES = 8;
const MOST_LISTED = 200;

/** The time that a provider worked on it. @param {Bar} bar */
const workOf = ([, duration, wait, label]) => (run.labels[label].sent ? duration - wait : 0);

/** @type {Map<string, Bar[]>} each resource's calls; the slowest of both come first */
export const callsOf = new Map();
for (const bar of [...bars].sort((a, b) => workOf(b) - workOf(a) || b[1] - a[1])) {
  const { subject } = run.labels[bar[3]];
  if (!callsOf.get(subject)?.push(bar)) callsOf.set(subject, [bar]);
}

/** Without case or accents, however they were typed. @param {string} text */
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
/** @type {[subject: string, plain: string][] | undefined} */
let searchable;

/** @param {string} tag @param {string} text */
function written(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** @param {Bar} bar @param {string} text @param {(bar: Bar) => void} choose */
function choice(bar, text, choose) {
  const button = written("button", text, "link");
  button.addEventListener("click", () => choose(bar));
  return button;
}

/** Lists the resources whose address has every word. @param {string} query @param {(bar: Bar) => void} choose */
export function showMatches(query, choose) {
  searchable ??= [...callsOf.keys()].map((subject) => [subject, plain(subject)]);
  const words = plain(query).split(/\s+/).filter(Boolean);
  const found = words.length ? searchable.filter(([, text]) => words.every((word) => text.includes(word))) : [];
  const shown = found.slice(0, MOST_MATCHES).map(([subject]) => {
    const [slowest] = callsOf.get(subject) ?? [];
    return choice(slowest, `${subject}: ${formatTime(workOf(slowest) || slowest[1])}`, choose);
  });
  element("matches").replaceChildren(...shown);
  const cut = found.length > MOST_MATCHES ? `. These are the ${MOST_MATCHES} with the slowest calls` : "";
  element("found").textContent = words.length ? `${counted(found.length, "result")}${cut}.` : "";
}

/** @param {ApiRequest[]} requests */
function tally(requests) {
  const [refused, failed] = [REFUSED, FAILED].map((kind) => requests.filter((it) => it[4] === kind).length);
  const troubles = (refused ? `, ${refused} refused` : "") + (failed ? `, ${failed} failed` : "");
  return counted(requests.length, "request") + troubles;
}

/**
 * The requests as lines, in order. Where there are too many, the healthy ones give way.
 * @param {ApiRequest[]} requests @param {number} most
 */
function requestLines(requests, most) {
  const byTrouble = [...requests].sort((a, b) => Math.sign(b[4]) - Math.sign(a[4]));
  const lines = byTrouble.slice(0, most).sort((a, b) => a[0] - b[0]).map(([, duration, backoff, operation, trouble]) => {
    const waited = backoff > 0 ? `, after a back-off of ${formatTime(backoff)}` : "";
    return { text: `${run.operations[operation]}: ${formatTime(duration)}${waited}`, trouble };
  });
  if (requests.length > most) lines.push({ text: `and ${tally(byTrouble.slice(most))}`, trouble: 0 });
  return lines;
}

/** @param {Bar} bar */
function facts([, duration, wait, label]) {
  const { name, subject, outcome } = run.labels[label];
  const waited = wait >= 1000 ? `${formatTime(wait)} of it waiting for a process or its turn` : "";
  return [`${name}: ${formatTime(duration)}`, subject, outcome, waited];
}

/** @param {Bar} bar */
export function tooltipOf(bar) {
  const requests = requestsOf.get(bar[4]);
  const lines = requests ? [tally(requests), ...requestLines(requests, 10).map((line) => line.text)] : [];
  return [...facts(bar), ...lines].filter(Boolean).join("\n");
}

/** Not every log says which call made a request. @param {Bar} bar */
function unassignedDuring([start, duration, wait]) {
  const during = run.services.flatMap(({ name, requests }) => {
    const found = requests.filter((it) => it[5] === 0 && it[0] >= start + wait && it[0] <= start + duration);
    return found.length ? [`${name} had ${tally(found)}`] : [];
  });
  const others = during.length ? ` Of those in that time that belong to no known call, ${during.join("; ")}.` : "";
  return `No API request is known to be this call's.${others}`;
}

/** @param {Bar} bar @param {(bar: Bar) => void} choose */
export function showDetails(bar, choose) {
  const [title, subject, ...rest] = facts(bar);
  const requests = requestsOf.get(bar[4]);
  const summary = [`${title}, starting at ${formatTime(bar[0])}`, ...rest].filter(Boolean).join("; ");
  const parts = [written("h3", subject), written("p", `${summary}.${requests ? ` ${tally(requests)}:` : ""}`)];
  if (requests) {
    const list = Object.assign(document.createElement("ol"), { tabIndex: 0 });
    const lines = requestLines(requests, MOST_LISTED);
    list.append(...lines.map(({ text, trouble }) => written("li", text, trouble ? "trouble" : "")));
    parts.push(list);
  } else if (run.labels[bar[3]].sent && run.services.length) {
    parts.push(written("p", unassignedDuring(bar)));
  }
  const others = (callsOf.get(subject) ?? []).filter((other) => other !== bar).slice(0, MOST_MATCHES);
  if (others.length) {
    const line = written("p", "Its other calls:", "others");
    const name = (/** @type {Bar} */ other) => facts(other)[0] + (run.labels[other[3]].sent ? "" : " (core's wait)");
    line.append(...others.map((other) => choice(other, name(other), choose)));
    parts.push(line);
  }
  element("details").replaceChildren(...parts);
  element("details").hidden = false;
}
