// The distribution of scores. A volume's threshold is an image's times its `allowance`, which grows with its length.
import { make } from "./dom.js";

const BINS = 48;

// Puts inputs on one scale, on which one line parts normal from anomalous. `thresholds` are for single images.
export function axisFor(inputs, thresholds) {
  const values = inputs.map((input) => input.score / input.allowance);
  const allowances = [...new Set(inputs.map((input) => input.allowance))].sort((a, b) => a - b);
  const low = Math.max(0.001, 0.9 * values.reduce((a, b) => Math.min(a, b), Math.min(...thresholds)));
  const high = 1.05 * values.reduce((a, b) => Math.max(a, b), Math.max(...thresholds));
  const isMixed = allowances.length > 1;
  const unit = isMixed ? 1 / thresholds[0] : (allowances[0] ?? 1);
  const hasVolumes = inputs.some((input) => input.slices);
  return {
    values,
    title: isMixed ? "Score as a multiple of its own threshold" : hasVolumes ? "Score of the worst slice" : "Score",
    ends: [low, high].map((end) => `${(end * unit).toFixed(2)}${isMixed ? " ×" : ""}`),
    shareOf: (value) => (value - low) / (high - low),
    valueAt: (share) => low + share * (high - low),
    // The numbers that the inputs' own scores are held against.
    thresholdInWords: (threshold) =>
      (isMixed ? [allowances[0], allowances.at(-1)] : [unit]).map((allowance) => (threshold * allowance).toFixed(3)).join(" to ") +
      (isMixed ? ", by length" : ""),
  };
}

export function histogramBars(axis, threshold) {
  const bins = Array.from({ length: BINS }, () => ({ all: 0, over: 0 }));
  for (const value of axis.values) {
    const bin = bins[Math.max(0, Math.floor(axis.shareOf(value) * BINS))];
    bin.all += 1;
    bin.over += value > threshold;
  }
  const most = Math.max(1, ...bins.map((bin) => bin.all));
  // Heights go by the square root, so that one odd image shows beside thousands of good ones.
  return bins.map(({ all, over }) =>
    make("i", { title: `${all}`, style: { height: `${all && Math.max(4, 100 * Math.sqrt(all / most))}%` } },
      over > 0 && make("i", { className: "over", style: { height: `${(100 * over) / all}%` } })));
}
