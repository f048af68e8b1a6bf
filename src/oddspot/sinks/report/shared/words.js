// Numbers and results in words.
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export function scoreFacts({ score, p, slices }, threshold, flaggedSlices) {
  const chance = p < 0.001 ? "p < 0.001" : `p = ${p.toPrecision(2)}`;
  if (!slices) return joined(`score ${score.toFixed(3)}`, chance);
  const extent = flaggedSlices === undefined ? counted(slices, "slice") : `${flaggedSlices} of ${counted(slices, "slice")} flagged`;
  return joined(extent, `worst ${score.toFixed(3)}`, `threshold ${threshold.toFixed(3)} for this length`, chance);
}

export const reasonInWords = (reason, defectType) => joined(reason && sentence(reason), defectType && `type: ${defectType}`);

export const sliceInWords = ({ slice, file, score }) => joined(`Slice ${slice}`, file, `score ${score.toFixed(3)}`);
