// Numbers and results in words.
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export const framesInWords = ({ slices, is_slide }) => counted(slices, is_slide ? "tile" : "slice");

export function scoreFacts({ score, p, slices, is_slide }, threshold, flaggedSlices) {
  const chance = p < 0.001 ? "p < 0.001" : `p = ${p.toPrecision(2)}`;
  if (!slices) return joined(`score ${score.toFixed(3)}`, chance);
  const all = framesInWords({ slices, is_slide });
  const extent = flaggedSlices === undefined ? all : `${flaggedSlices} of ${all} flagged`;
  return joined(extent, `worst ${score.toFixed(3)}`, `its threshold ${threshold.toFixed(3)}`, chance);
}

export const reasonInWords = (reason, defectType) => joined(reason && sentence(reason), defectType && `type: ${defectType}`);

// Only a slide's tile has a `box`.
export const sliceInWords = ({ slice, file, box, score }) =>
  joined(box ? `Tile ${slice} at ${box[0]}, ${box[1]} px` : `Slice ${slice}`, file, `score ${score.toFixed(3)}`);
