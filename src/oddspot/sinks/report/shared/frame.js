// Draws one frame: its picture, the layers over it, and its regions beside their closest examples.
import { make, verdictBadge } from "./dom.js";
import { joined } from "./words.js";

// Within this many percent of the frame's edge, a label has no room on that side of its box.
const EDGE = 7;

function box(className, place, label) {
  const [left, top, width, height] = place.map((share) => `${share}%`);
  // The label lies outside its box, where it cannot hide a small defect.
  const side = place[1] > EDGE ? "above" : place[1] + place[3] < 100 - EDGE ? "below" : "inside";
  return make("div", { className, style: { left, top, width, height } }, make("span", { className: side }, label));
}

export function drawFrame(frame, card, name) {
  frame.style.setProperty("--shape", card.shape);
  const layers = [
    make("img", { src: card.picture, alt: name, className: "picture", draggable: false }),
    make("img", { src: card.heat, alt: "", className: "heat", draggable: false }),
    card.outline && make("img", { src: card.outline, alt: "", draggable: false }),
    card.ignored && make("div", { className: "ignored", role: "img", ariaLabel: "Ignored region", style: { maskImage: `url(${card.ignored})` } }),
    ...card.zones.map((zone) => box(`zone ${zone.verdict}`, zone.place, zone.name)),
    ...card.regions.map((region, index) => box("box", region.place, `${index + 1}`)),
  ];
  frame.replaceChildren(...layers.filter(Boolean));
  return frame;
}

function extent([left, top, right, bottom], spacing) {
  const [width, height] = [right - left, bottom - top];
  return joined(`${width} × ${height} px`, spacing && `${(width * spacing[1]).toFixed(1)} × ${(height * spacing[0]).toFixed(1)} mm`);
}

function cropFigure({ role, name, url }, number, pixelShape) {
  const scale = pixelShape > 1 ? `1 ${1 / pixelShape}` : `${pixelShape} 1`;
  return make("figure", { title: name },
    make("div", {}, make("img", { src: url, alt: `${role}, region ${number}`, style: { scale } })),
    make("figcaption", { className: "soft" }, role));
}

// What stands beside a frame: each zone's verdict, and the strongest regions with their crops.
export function explanations(card) {
  const zones = card.zones.map((zone) =>
    make("li", { className: "line soft" }, verdictBadge(zone.verdict), `Zone ${zone.name}`, make("span", { className: "push" }, zone.score.toFixed(3))));
  const regions = card.regions.filter((region) => region.crops.length).map((region, index) =>
    make("div", { className: "region" },
      make("p", { className: "soft" }, make("b", {}, `Region ${index + 1} `), extent(region.box, card.spacing)),
      make("div", { className: "crops" }, ...region.crops.map((crop) => cropFigure(crop, index + 1, card.pixel_shape)))));
  return zones.length ? [...regions, make("ul", { className: "zones", ariaLabel: "Zones" }, ...zones)] : regions;
}
