// The distribution of scores. A volume's threshold is an image's times its `allowance`, which grows with its length.
import { make } from "./dom.js";

const BINS = 48;
// An image that is a reference scores nearly 0. All below this share of the threshold go into the first bar.
const LOWEST_SHARE = 0.1;

// Puts inputs on one scale, on which one line parts normal from anomalous. `thresholds` are for single images.
// It is logarithmic, or one glaring defect would squeeze all the close calls into one bar.
export function axisFor(inputs, thresholds) {
  const values = inputs.map((input) => input.score / input.allowance);
  const allowances = [...new Set(inputs.map((input) => input.allowance))].sort((a, b) => a - b);
  const low = 0.9 * Math.max(Math.min(...thresholds) * LOWEST_SHARE, values.reduce((a, b) => Math.min(a, b), Math.min(...thresholds)));
  const high = 1.05 * values.reduce((a, b) => Math.max(a, b), Math.max(...thresholds));
  const isMixed = allowances.length > 1;
  const unit = isMixed ? 1 / thresholds[0] : (allowances[0] ?? 1);
  const hasVolumes = inputs.some((input) => input.slices);
  return {
    values,
    title: isMixed ? "Score as a multiple of its own threshold" : hasVolumes ? `Score of the worst ${inputs[0].is_slide ? "tile" : "slice"}` : "Score",
    ends: [low, high].map((end) => `${(end * unit).toFixed(2)}${isMixed ? " ×" : ""}`),
    shareOf: (value) => Math.log(Math.max(1, value / low)) / Math.log(high / low),
    valueAt: (share) => low * (high / low) ** share,
    // The numbers that the inputs' own scores are held against.
    thresholdInWords: (threshold) =>
      (isMixed ? [allowances[0], allowances.at(-1)] : [unit]).map((allowance) => (threshold * allowance).toFixed(3)).join(" to ") +
      (isMixed ? ", by length" : ""),
  };
}

export function histogramBars(axis, threshold) {
  const bins = Array.from({ length: BINS }, () => ({ all: 0, over: 0 }));
  for (const value of axis.values) {
    const bin = bins[Math.floor(axis.shareOf(value) * BINS)];
    bin.all += 1;
    bin.over += value > threshold;
  }
  const most = Math.max(1, ...bins.map((bin) => bin.all));
  // Heights go by the square root, so that one odd image shows beside thousands of good ones.
  return bins.map(({ all, over }) =>
    make("i", { title: `${all}`, style: { height: `${all && Math.max(4, 100 * Math.sqrt(all / most))}%` } },
      over > 0 && make("i", { className: "over", style: { height: `${(100 * over) / all}%` } })));
}
