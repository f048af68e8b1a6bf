// Shared by the report and the review page. Text from users goes in as text nodes, never as markup.
function make(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  Object.assign(node.style, style);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

const verdictBadge = (verdict) => make("span", { className: `verdict ${verdict}` }, verdict);

function regionBoxes(regions) {
  return regions.map(({ place }, index) => {
    const [left, top, width, height] = place.map((share) => `${share}%`);
    return make("div", { className: "box", style: { left, top, width, height } }, make("span", {}, `${index + 1}`));
  });
}

function regionPairs(regions) {
  return regions.filter((region) => region.crops.length).map(({ crops, box }, index) =>
    make("div", { className: "pair" },
      make("p", { className: "soft" }, make("b", {}, `Region ${index + 1}`), ` ${box[2] - box[0]} × ${box[3] - box[1]} px`),
      ...["Found", "Reference"].map((label, side) =>
        make("figure", {},
          make("img", { src: crops[side], alt: `${label}, region ${index + 1}` }),
          make("figcaption", { className: "soft" }, label)))));
}

function histogramBars(counts, isOver) {
  const most = Math.max(1, ...counts);
  // Heights go by the square root, so that one odd image shows beside thousands of good ones.
  return counts.map((count, index) => make("i", {
    className: isOver(index) ? "over" : "",
    title: `${count}`,
    style: { height: `${count && Math.max(4, 100 * Math.sqrt(count / most))}%` },
  }));
}
