// The list of results and the histogram, drawn from the state at a threshold.
import { byId } from "./api.js";

const BINS = 48;
const rows = new Map();

export const isScored = (item) => item.score !== undefined;
// A volume's threshold is higher than an image's by its allowance.
const severity = (item) => (isScored(item) ? item.score / item.allowance : item.error ? -1 : -2);
export const worstFirst = (items) => items.toSorted((a, b) => severity(b) - severity(a));

export function verdictOf(item, threshold) {
  if (!isScored(item)) return item.error ? "error" : "waiting";
  return item.score > threshold * item.allowance ? "anomalous" : "normal";
}

function newRow(item, choose) {
  const words = make("span", { className: "words" }, make("b", { title: item.name }, item.name), make("span", { className: "soft" }));
  const button = make("button", { className: "result", onclick: () => choose(item.id) }, make("span", { className: "blank" }), words, make("span"));
  button.dataset.id = item.id;
  return make("li", {}, button);
}

export function drawList(items, version, threshold, chosen, choose) {
  const list = byId("results");
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const ids = new Set(items.map((item) => item.id));
  for (const [id, row] of rows) if (!ids.has(id)) rows.delete(id) && row.remove();
  items.forEach((item, index) => {
    if (!rows.has(item.id)) rows.set(item.id, newRow(item, choose));
    const row = rows.get(item.id);
    const [picture, words, badge] = row.firstChild.children;
    const src = `/api/review/${item.id}/picture?thumbnail=true&slice=${item.worst}&v=${version}`;
    if (isScored(item) && picture.getAttribute("src") !== src) picture.replaceWith(make("img", { loading: "lazy", src, alt: "" }));
    const facts = [item.score?.toFixed(3), item.slices > 1 && `${item.slices} slices`, item.note, item.accepted && "now a reference", item.error];
    words.lastChild.textContent = facts.filter(Boolean).join(" · ");
    const verdict = verdictOf(item, threshold);
    if (badge.textContent !== verdict) badge.replaceWith(verdictBadge(verdict));
    Object.assign(row.firstChild, { ariaCurrent: item.id === chosen, tabIndex: item.id === chosen ? 0 : -1 });
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  focused?.focus({ preventScroll: true });
}

export function drawHistogram(items, model, threshold) {
  const scores = items.filter(isScored).map(severity);
  const ends = [...scores, model.threshold, model.fitted_threshold];
  const low = Math.max(0.001, Math.min(...ends, threshold / 0.9) * 0.9);
  const high = Math.max(...ends, threshold / 1.05) * 1.05;
  const width = (high - low) / BINS;
  const counts = Array(BINS).fill(0);
  for (const score of scores) counts[Math.max(0, Math.floor((score - low) / width))] += 1;
  byId("bars").replaceChildren(...histogramBars(counts, (index) => low + (index + 0.5) * width > threshold));
  Object.assign(byId("threshold"), { min: low, max: high, value: threshold, ariaValueText: threshold.toFixed(3) });
  byId("low").textContent = low.toFixed(2);
  byId("high").textContent = high.toFixed(2);
}

byId("results").onkeydown = (event) => {
  const row = event.target.closest("li");
  const { firstElementChild: Home, lastElementChild: End } = event.currentTarget;
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling, Home, End }[event.key];
  if (!next) return;
  event.preventDefault();
  next.firstChild.focus();
  next.firstChild.click();
};
