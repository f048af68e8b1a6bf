// One picture as large as the window, with steps to every other picture that the filter shows.
import { byId } from "../shared/dom.js";
import { drawFrame, explanations } from "../shared/frame.js";
import { joined, sliceInWords } from "../shared/words.js";
import { zoomable } from "../shared/zoom.js";
import { cardOf, heading } from "./cards.js";

const zoom = zoomable(byId("pane"), byId("frame"));
let [pictures, position] = [[], 0];

function stepBy(step) {
  position = Math.max(0, Math.min(pictures.length - 1, position + step));
  const { row, frame } = pictures[position];
  const card = cardOf(frame);
  byId("enlarged-heading").replaceChildren(heading(row));
  drawFrame(byId("frame"), card, row.path);
  byId("enlarged-explanations").replaceChildren(...explanations(card));
  byId("position").textContent = joined(`Picture ${position + 1} of ${pictures.length}`, row.slices && sliceInWords(frame));
  zoom.fit();
}

export function enlarge(rows, wanted) {
  pictures = rows.flatMap((row) => (row.frames ?? []).map((frame) => ({ row, frame })));
  position = pictures.findIndex(({ frame }) => frame === wanted);
  byId("enlarged").showModal();
  stepBy(0);
}

byId("previous").onclick = () => stepBy(-1);
byId("next").onclick = () => stepBy(1);
byId("close").onclick = () => byId("enlarged").close();
byId("enlarged").onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.target.matches("input")) return;
  event.preventDefault();
  stepBy(step);
};
