// Verdicts at any threshold, and the order of the list.
export const isScored = (item) => item.score !== undefined;
export const isWaiting = (item) => !isScored(item) && item.error === undefined;

export function verdictOf(item, threshold) {
  if (!isScored(item)) return isWaiting(item) ? "waiting" : "error";
  // A volume's threshold is higher than an image's by its allowance.
  return item.score > threshold * item.allowance ? "anomalous" : item.is_whole ? "normal" : "error";
}

export const isMistake = (item, threshold) =>
  item.label !== null && isScored(item) && (item.label === "good") !== (verdictOf(item, threshold) === "normal");

// Lower comes first: the model's known mistakes, and then the unlabelled images that it is least sure of.
function teachingRank(item, threshold) {
  const distance = Math.abs(Math.log(Math.max(item.score, 1e-6) / item.allowance / threshold));
  if (item.label === null) return distance;
  return isMistake(item, threshold) && !item.taught ? -distance : 1000 + distance;
}

const RANKS = { worst: (item) => -item.score / item.allowance, teaching: teachingRank };
const [ERROR_RANK, NEW_RANK] = [1e6, 2e6];
let lastRanks = new Map();

export function sorted(items, order, threshold) {
  // One that is being scored again keeps its place meanwhile.
  const rankOf = (item) => (isScored(item) ? RANKS[order](item, threshold) : isWaiting(item) ? (lastRanks.get(item.id) ?? NEW_RANK) : ERROR_RANK);
  lastRanks = new Map(items.map((item) => [item.id, rankOf(item)]));
  return items.toSorted((a, b) => lastRanks.get(a.id) - lastRanks.get(b.id));
}

export function mostWorthLabelling(items, threshold) {
  const unlabelled = items.filter((item) => isScored(item) && item.label === null);
  return unlabelled.toSorted((a, b) => teachingRank(a, threshold) - teachingRank(b, threshold))[0];
}
