// The line's yield by hour, and its trend of scores.
import { byId, make, set } from "./dom.js";
import { counted } from "./words.js";

const [HOUR, HOURS_SHOWN] = [3_600_000, 25];
// Scores further above their threshold are drawn at the top, so that a drift of the good ones stays visible.
const HIGHEST_RATIO = 2;
const clock = (time) => new Date(time).toLocaleString([], { weekday: "short", hour: "2-digit", minute: "2-digit" });
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function labelEnds(axis, ends) {
  set(axis.firstChild, { textContent: ends.length ? clock(ends[0]) : "" });
  set(axis.lastChild, { textContent: ends.length ? clock(ends.at(-1)) : "" });
}

export function drawHours(hours) {
  const [passed, parts] = ["normal", "parts"].map((field) => hours.reduce((sum, hour) => sum + hour[field], 0));
  set(byId("yield"), { textContent: parts ? `Yield ${percent(passed / parts)} of ${counted(parts, "part")} in 24 hours` : "No parts in 24 hours" });
  const last = hours.length && Date.parse(hours.at(-1).start);
  const byStart = new Map(hours.map((hour) => [Date.parse(hour.start), hour]));
  const starts = Array.from({ length: last ? HOURS_SHOWN : 0 }, (_, index) => last - (HOURS_SHOWN - 1 - index) * HOUR);
  const most = Math.max(...hours.map((hour) => hour.parts));
  byId("hours").replaceChildren(...starts.map((start) => {
    const hour = byStart.get(start);
    if (!hour) return make("i");
    const title = `${clock(start)}: ${percent(hour.yield)} of ${counted(hour.parts, "part")}`;
    return make("i", { title, style: { height: percent(hour.parts / most) } }, make("i", { className: "over", style: { height: percent(1 - hour.yield) } }));
  }));
  labelEnds(byId("hours-axis"), starts);
}

export function drawTrend(trend) {
  const scored = trend.filter((part) => part.score !== null);
  const heightOf = (ratio) => percent(Math.min(1, ratio / HIGHEST_RATIO));
  const dots = scored.map((part, index) =>
    make("i", { className: part.verdict, style: { left: percent((index + 0.5) / scored.length), bottom: heightOf(part.score / part.threshold) } }));
  byId("trend").replaceChildren(make("span", { className: "soft", style: { bottom: heightOf(1) } }, "threshold"), ...dots);
  labelEnds(byId("trend-axis"), scored.map((part) => part.time));
}
