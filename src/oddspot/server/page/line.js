// The line's page: keeps the last parts, the yield and the trend in step with the history.
import { call } from "./api.js";
import { drawHours, drawTrend } from "./charts.js";
import { byId, make, set } from "./dom.js";
import { setUpNavigation } from "./navigation.js";
import { drawParts, timeInWords } from "./parts.js";
import { joined, sentence } from "./words.js";

const POLL = 1000;
let [timer, asked] = [0, 0];

function draw([records, { hours, trend, events }]) {
  drawParts(records, refresh);
  drawHours(hours);
  drawTrend(trend);
  byId("events").replaceChildren(...events.map((event) => make("li", {}, joined(timeInWords(event.time), event.station, event.message))));
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++asked;
  const filter = { serial: byId("serial").value.trim() || null, verdict: byId("verdict").value || null };
  const answers = await Promise.all([call("GET", "history", filter), call("GET", "history/summary")]).catch((error) => error);
  if (turn !== asked) return;
  const failed = answers instanceof Error;
  set(byId("offline"), { hidden: !failed, textContent: failed ? `What you see here is not current. ${sentence(answers.message)}` : "" });
  set(byId("work"), { inert: failed });
  if (!failed) draw(answers);
  timer = setTimeout(refresh, POLL);
}

byId("serial").oninput = byId("verdict").onchange = refresh;
setUpNavigation({ needsModel: false }).finally(refresh);
