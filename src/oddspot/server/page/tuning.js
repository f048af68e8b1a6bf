// The threshold: the histogram with its slider, and what a threshold gets right and wrong.
import { call } from "./api.js";
import { enable, onPress } from "./buttons.js";
import { byId, set } from "./dom.js";
import { axisFor, histogramBars } from "./histogram.js";
import { isMistake, isScored, verdictOf } from "./ranking.js";
import { isFitted, isIdle, onDraw, run, state, threshold, update } from "./state.js";

const slider = byId("threshold");
const number = (count) => count.toLocaleString("en");
let axis = null;

function verdictsInWords() {
  const counts = { anomalous: 0, normal: 0, error: 0, waiting: 0 };
  for (const item of state.items) counts[verdictOf(item, threshold())] += 1;
  const failed = counts.error ? `, ${number(counts.error)} not scored` : "";
  return `${number(counts.anomalous)} of ${number(counts.anomalous + counts.normal)} anomalous${failed}`;
}

function mistakesInWords(scored) {
  const labelled = scored.filter((item) => item.label);
  if (!labelled.length) return "Label some images good or bad to count mistakes.";
  const [passed, rejected] = ["bad", "good"].map((label) => {
    const items = labelled.filter((item) => item.label === label);
    return `${number(items.filter((item) => isMistake(item, threshold())).length)} of ${number(items.length)}`;
  });
  const taught = labelled.filter((item) => item.taught).length;
  const caveat = taught ? ` (the model has seen ${number(taught)} of them, which flatters it)` : "";
  return `Bad parts passed: ${passed}. Good parts rejected: ${rejected}${caveat}.`;
}

onDraw(() => {
  const { model, items, trial } = state;
  set(byId("tuning"), { hidden: !isFitted() || !items.length });
  if (byId("tuning").hidden) return;
  const scored = items.filter(isScored);
  axis = axisFor(scored, [model.threshold, model.fitted_threshold]);
  set(byId("counts"), { textContent: verdictsInWords() });
  set(byId("mistakes"), { textContent: mistakesInWords(scored) });
  set(byId("threshold-value"), { textContent: axis.thresholdInWords(threshold()) });
  set(byId("promise"), { textContent: trial === null ? model.promise : "A trial: the page and its downloads follow it, and the model does not yet." });
  enable(byId("keep"), trial !== null && isIdle());
  enable(byId("reset"), threshold() !== model.fitted_threshold && isIdle());
  byId("bars").replaceChildren(...histogramBars(axis, threshold()));
  set(slider, { valueAsNumber: Math.round(slider.max * axis.shareOf(threshold())), ariaValueText: axis.thresholdInWords(threshold()) });
  [axis.ends[0], `${axis.title}. Drag the line.`, axis.ends[1]].forEach((text, index) => set(byId("axis").children[index], { textContent: text }));
});

const keep = (value) => run("Setting the threshold", async () => {
  update({ model: await call("PUT", "threshold", {}, { threshold: value }), trial: null });
});

slider.oninput = () => update({ trial: axis.valueAt(slider.value / slider.max) });
onPress(byId("keep"), () => keep(state.trial));
// First the trial goes, and then a threshold that was kept.
onPress(byId("reset"), () => (state.trial === null ? keep(null) : update({ trial: null })));
