// The open volume's 3-D findings. They take a while to work out, so they are asked for apart from the slices.
import { call } from "./api.js";
import { byId, make } from "./dom.js";
import { findingItems } from "./findings.js";
import { verdictOf } from "./ranking.js";
import { goToSlice } from "./slices.js";
import { modelKey, onDraw, openItem, threshold } from "./state.js";
import { sentence } from "./words.js";

let [drawnKey, isLoading] = [null, false];

function wantedKey() {
  const item = openItem();
  return item?.slices && verdictOf(item, threshold()) === "anomalous" ? `${item.id} ${modelKey()} ${threshold()}` : null;
}

async function draw() {
  const key = wantedKey();
  if (key === drawnKey) return;
  drawnKey = null;
  byId("findings").replaceChildren();
  if (!key || isLoading) return;
  isLoading = true;
  const items = await call("GET", `review/${openItem().id}/findings`, { threshold: threshold() }).then(
    (findings) => findingItems(findings, goToSlice),
    (error) => [make("li", {}, `The findings could not be shown. ${sentence(error.message)}`)],
  );
  isLoading = false;
  if (key !== wantedKey()) return draw();
  drawnKey = key;
  byId("findings").replaceChildren(...items);
}

onDraw(draw);
