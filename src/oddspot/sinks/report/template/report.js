// The report's histogram, filters and list.
import { byId } from "../shared/dom.js";
import { axisFor, histogramBars } from "../shared/histogram.js";
import { enlarge } from "./enlarged.js";
import { rowView } from "./rows.js";

const ROWS_AT_A_TIME = 48;
const { rows, threshold } = JSON.parse(byId("data").textContent);
const [list, more, search] = ["list", "more", "search"].map(byId);
const filters = [...document.querySelectorAll("[data-verdict]")];
const faders = [...document.querySelectorAll(".fade")];
let verdict = "all";
let chosen = rows;

function drawHistogram() {
  const axis = axisFor(rows.filter((row) => row.verdict !== "error"), [threshold]);
  const mark = byId("bars").firstChild;
  mark.style.left = `${100 * axis.shareOf(threshold)}%`;
  mark.firstChild.textContent = `threshold ${axis.thresholdInWords(threshold)}`;
  mark.before(...histogramBars(axis, threshold));
  [axis.ends[0], axis.title, axis.ends[1]].forEach((text, index) => (byId("axis").children[index].textContent = text));
}

function showMore() {
  const next = chosen.slice(list.children.length, list.children.length + ROWS_AT_A_TIME);
  list.append(...next.map((row) => rowView(row, (frame) => enlarge(chosen, frame))));
  more.hidden = list.children.length >= chosen.length;
  more.textContent = `Show more (${(chosen.length - list.children.length).toLocaleString("en")} left)`;
}

function filter() {
  const text = search.value.toLowerCase();
  chosen = rows.filter((row) => ["all", row.verdict].includes(verdict) && row.path.toLowerCase().includes(text));
  byId("empty").hidden = chosen.length > 0;
  list.replaceChildren();
  showMore();
}

for (const button of filters) {
  button.onclick = () => {
    verdict = button.dataset.verdict;
    filters.forEach((other) => (other.ariaPressed = other === button));
    filter();
  };
}
for (const fader of faders) {
  fader.oninput = () => {
    document.body.style.setProperty("--heat", fader.value);
    faders.forEach((other) => (other.value = fader.value));
  };
}
search.oninput = filter;
more.onclick = showMore;
drawHistogram();
filter();
