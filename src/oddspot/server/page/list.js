// The list of results. Only the rows in view exist, so that a redraw takes as long for 2,000 as for 20.
import { call, urlOf } from "./api.js";
import { onPress } from "./buttons.js";
import { arrange, byId, make, set, shortName } from "./dom.js";
import { isMistake, isScored, sorted, verdictOf } from "./ranking.js";
import { isFitted, modelKey, onDraw, run, state, threshold, update } from "./state.js";
import { counted, framesInWords, joined } from "./words.js";

const [ROW_HEIGHT, SPARE_ROWS] = [58, 6];
const [scroller, list] = ["scroller", "results"].map(byId);
let rows = new Map();

function newRow({ id, name }) {
  const words = make("span", { className: "words" }, shortName(name), make("span", { className: "soft" }));
  const button = make("button", { className: "result", onclick: () => update({ openId: id }) }, make("img", { alt: "" }), words, make("span"));
  return make("li", { style: { height: `${ROW_HEIGHT}px` } }, button);
}

function standing(item) {
  if (item.taught) return item.label === "good" ? "now a reference" : "now a bad example";
  return item.label && `${isMistake(item, threshold()) ? "overruled:" : "labelled"} ${item.label}`;
}

function drawRow(row, item, index, isTabStop) {
  const [picture, words, badge] = row.firstChild.children;
  const verdict = verdictOf(item, threshold());
  const source = isScored(item) && urlOf(`review/${item.id}/thumbnail`, { slice: item.worst, v: modelKey() });
  if (source && picture.getAttribute("src") !== source) picture.src = source;
  const reason = verdict === "anomalous" ? (item.defect_type ?? item.reason) : item.note;
  const facts = joined(item.score?.toFixed(3), standing(item), item.slices && framesInWords(item), reason, item.error);
  set(words.lastChild, { textContent: facts });
  set(badge, { className: `verdict ${verdict}`, textContent: verdict });
  set(row.firstChild, { ariaCurrent: `${item.id === state.openId}`, tabIndex: isTabStop ? 0 : -1 });
  set(row, { ariaPosInSet: `${index + 1}`, ariaSetSize: `${state.items.length}` });
  row.style.top = `${index * ROW_HEIGHT}px`;
}

const openIndex = () => state.items.findIndex((item) => item.id === state.openId);

function drawRows() {
  const { items } = state;
  list.style.height = `${items.length * ROW_HEIGHT}px`;
  const first = Math.floor(scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS;
  const last = first + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const tabStop = Math.max(0, openIndex());
  const drawn = new Map();
  items.forEach((item, index) => {
    // The open row stays when it is out of view, as it may have the focus.
    if ((index < first || index > last) && index !== tabStop) return;
    drawn.set(item.id, rows.get(item.id) ?? newRow(item));
    drawRow(drawn.get(item.id), item, index, index === tabStop);
  });
  rows = drawn;
  arrange(list, [...rows.values()]);
}

// Opens an item, and scrolls to its row.
export function reveal({ id }) {
  const hadFocus = list.contains(document.activeElement);
  update({ openId: id });
  if (hadFocus) rows.get(id).firstChild.focus({ preventScroll: true });
  rows.get(id).scrollIntoView({ block: "nearest" });
}

onDraw(() => {
  const isEmpty = !state.items.length;
  set(byId("check-empty"), { hidden: !isEmpty });
  for (const id of ["scroller", "list-tools"]) set(byId(id), { hidden: isEmpty });
  byId("pick-check").classList.toggle("primary", isFitted() && isEmpty);
  drawRows();
});

scroller.onscroll = drawRows;
list.onkeydown = (event) => {
  const [here, end] = [openIndex(), state.items.length - 1];
  const next = { ArrowDown: here + 1, ArrowUp: here - 1, PageDown: here + 10, PageUp: here - 10, Home: 0, End: end }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  reveal(state.items[Math.max(0, Math.min(end, next))]);
};
byId("order").onchange = ({ target }) => {
  update({ order: target.value, items: sorted(state.items, target.value, state.model.threshold) });
  reveal(state.items[0]);
};
onPress(byId("clear"), () => {
  const question = `Remove ${counted(state.items.length, "result")} from this page, with their labels? The model stays as it is.`;
  if (confirm(question)) run("Clearing", () => call("DELETE", "review"));
});
