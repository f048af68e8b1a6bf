const PAGE = 48;
const { rows, histogram } = JSON.parse(document.getElementById("data").textContent);
const [list, more, search, empty] = ["list", "more", "search", "empty"].map((id) => document.getElementById(id));
let verdict = "all";
let chosen = rows;

function frameView(frame, row) {
  const [height, width] = frame.size;
  const style = { aspectRatio: `${width} / ${height}`, width: `min(100%, ${(290 * width) / height}px)` };
  return make("div", { className: "view" },
    make("div", {},
      make("div", { className: "frame", style },
        make("img", { src: frame.picture, alt: row.path }),
        make("img", { src: frame.heat, alt: "", className: "heat" }),
        ...regionBoxes(frame.regions)),
      frame.slice !== null && make("p", { className: "soft" }, `Slice ${frame.slice}, score ${frame.score.toFixed(3)}`)),
    make("div", { className: "pairs" }, ...regionPairs(frame.regions)));
}

function rowView(row) {
  const facts = row.verdict === "error" ? [] : [`score ${row.score.toFixed(3)}`, `p = ${row.p.toPrecision(2)}`];
  if (row.slices) facts.push(`${row.slices} slices, threshold ${row.threshold.toFixed(3)}`);
  return make("article", { className: `panel ${row.frames ? "" : "plain"}` },
    make("div", { className: "line" },
      verdictBadge(row.verdict),
      make("span", { className: "name" }, row.path),
      make("span", { className: "soft push" }, facts.join(" · "))),
    row.note && make("p", { className: "soft" }, row.note),
    ...(row.frames ?? []).map((frame) => frameView(frame, row)));
}

function showMore() {
  list.append(...chosen.slice(list.children.length, list.children.length + PAGE).map(rowView));
  more.hidden = list.children.length >= chosen.length;
  more.textContent = `Show more (${(chosen.length - list.children.length).toLocaleString("en")} left)`;
}

function filter() {
  const text = search.value.toLowerCase();
  chosen = rows.filter((row) => ["all", row.verdict].includes(verdict) && row.path.toLowerCase().includes(text));
  empty.hidden = chosen.length > 0;
  list.replaceChildren();
  showMore();
}

const filters = [...document.querySelectorAll("[data-verdict]")];
for (const button of filters) {
  button.onclick = () => {
    verdict = button.dataset.verdict;
    filters.forEach((other) => (other.ariaPressed = other === button));
    filter();
  };
}
search.oninput = filter;
more.onclick = showMore;
document.getElementById("fade").oninput = (event) => document.body.style.setProperty("--heat", event.target.value);
document.getElementById("bars").prepend(...histogramBars(histogram.counts, (index) => index >= histogram.normal));
filter();
