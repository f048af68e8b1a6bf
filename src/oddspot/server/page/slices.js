// The slider through a volume's slices, with the flagged ones marked.
import { enable } from "./buttons.js";
import { byId, make, set } from "./dom.js";
import { joined, sliceInWords } from "./words.js";

const slider = byId("slice");
let flagged = [];

export const chosenSlice = () => slider.valueAsNumber;

export function startSlices({ slices, worst }, onChange) {
  set(byId("slicing"), { hidden: !slices });
  Object.assign(slider, { max: Math.max(0, slices - 1), value: worst, oninput: onChange });
}

// The caption is that of the `shown` frame, which may be a step behind the slider.
export function drawSlices(shown, threshold) {
  const scores = shown?.slice_scores ?? [];
  const now = scores.flatMap((score, index) => (score > threshold ? [index] : []));
  if (now.join() !== flagged.join()) {
    flagged = now;
    const step = 100 / slider.max;
    byId("slice-marks").replaceChildren(...flagged.map((index) => make("i", { title: `Slice ${index}`, style: { left: `${index * step}%` } })));
  }
  set(byId("slice-facts"), { textContent: scores.length ? joined(sliceInWords(shown), shown.note ?? shown.verdict) : "" });
  enable(byId("next-flagged"), flagged.length > 0);
}

export function goToSlice(index) {
  slider.value = index;
  slider.oninput();
}

byId("next-flagged").onclick = () => goToSlice(flagged.find((index) => index > chosenSlice()) ?? flagged[0] ?? chosenSlice());
