// A volume's 3-D findings. Each leads to its worst slice.
import { make } from "./dom.js";
import { counted, joined } from "./words.js";

const figures = (numbers, between) => numbers.map((number) => number.toFixed(1)).join(between);

function findingInWords({ slices: [first, last], voxels, size_mm, volume_ml, centre_mm }) {
  return joined(
    first === last ? `slice ${first}` : `slices ${first} to ${last}`,
    size_mm ? `${figures(size_mm, " × ")} mm` : counted(voxels, "voxel"),
    volume_ml !== null && `${Number(volume_ml.toPrecision(3))} ml`,
    centre_mm && `centre ${figures(centre_mm, ", ")} mm (LPS)`,
  );
}

export function findingItems({ strongest, count }, goToSlice) {
  const items = strongest.map((finding, index) =>
    make("li", {}, make("button", { onclick: () => goToSlice(finding.peak_slice) }, `Finding ${index + 1}`), " ", findingInWords(finding)));
  return count > items.length ? [...items, make("li", {}, `and ${counted(count - items.length, "weaker finding")}`)] : items;
}
