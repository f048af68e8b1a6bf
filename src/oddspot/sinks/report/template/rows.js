// One input in the list. A volume opens at its worst slice, and has a button for each flagged one.
import { make } from "../shared/dom.js";
import { findingItems } from "../shared/findings.js";
import { drawFrame, explanations } from "../shared/frame.js";
import { sliceInWords } from "../shared/words.js";
import { cardOf, heading } from "./cards.js";

function frameView(row, frame, onEnlarge) {
  const card = cardOf(frame);
  return [
    make("div", {},
      make("button", { className: "enlarge", ariaLabel: `Enlarge ${row.path}`, onclick: () => onEnlarge(frame) },
        drawFrame(make("div", { className: "frame" }), card, row.path)),
      row.slices > 0 && make("p", { className: "soft slice" }, sliceInWords(frame))),
    make("div", { className: "explanations" }, ...explanations(card)),
  ];
}

export function rowView(row, onEnlarge) {
  if (!row.frames?.length) return make("article", { className: "panel plain" }, heading(row));
  const noun = row.is_slide ? "Tile" : "Slice";
  const view = make("div", { className: "view" });
  const buttons = row.frames.map((frame) => make("button", { ariaLabel: `${noun} ${frame.slice}`, onclick: () => show(frame) }, frame.slice));

  function show(frame) {
    view.replaceChildren(...frameView(row, frame, onEnlarge));
    buttons.forEach((button, index) => (button.ariaPressed = row.frames[index] === frame));
  }

  show(row.frames.reduce((worst, frame) => (frame.score > worst.score ? frame : worst)));
  const slices = buttons.length > 1 && make("div", { className: "slices soft" }, `${noun}s flagged:`, ...buttons);
  const goToSlice = (slice) => show(row.frames.find((frame) => frame.slice === slice));
  const findings = row.findings && make("ul", { className: "findings soft" }, ...findingItems(row.findings, goToSlice));
  return make("article", { className: "panel" }, heading(row), view, slices, findings);
}
