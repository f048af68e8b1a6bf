// Window and level for a grey picture, on the file's own values. They change what is shown, never a score.
import { call } from "./api.js";
import { byId, make } from "./dom.js";
import { complain } from "./notices.js";
import { sentence } from "./words.js";

const [presets, level, width] = ["window-preset", "window-level", "window-width"].map(byId);
const [AS_SCORED, CUSTOM] = ["", "custom"];
const rounded = (value) => Number(value.toPrecision(4));
let [offeredId, windows, redraw] = [null, {}, () => {}];

export const chosenWindow = () =>
  presets.value !== AS_SCORED && level.value !== "" && width.valueAsNumber > 0 ? `${level.value},${width.value}` : null;

export function startWindows(onChange) {
  [offeredId, redraw, presets.value] = [null, onChange, AS_SCORED];
  byId("windowing").hidden = true;
}

function fillIn(name) {
  [level.value, width.value] = name === AS_SCORED ? ["", ""] : (windows[name] ?? windows["full range"]).map(rounded);
}

export async function offerWindows({ id }) {
  if (offeredId === id) return;
  offeredId = id;
  const answer = await call("GET", `review/${id}/windows`).catch((error) => complain(error.message));
  if (!answer || offeredId !== id) return;
  windows = answer;
  const names = [...Object.keys(windows), CUSTOM];
  presets.replaceChildren(make("option", { value: AS_SCORED }, "As scored"), ...names.map((value) => make("option", { value }, sentence(value))));
  fillIn(AS_SCORED);
  byId("windowing").hidden = false;
}

function setByHand(centre, span) {
  [presets.value, level.value, width.value] = [CUSTOM, centre, span];
  redraw();
}

presets.onchange = () => {
  fillIn(presets.value);
  redraw();
};
for (const [index, input] of [level, width].entries()) {
  input.oninput = () => {
    const other = [width, level][index];
    other.value ||= rounded(windows["full range"][1 - index]);
    presets.value = CUSTOM;
    redraw();
  };
}
// As in a radiologist's viewer: with the right button down, across is the width, and up and down the level.
byId("pane").addEventListener("contextmenu", (event) => byId("windowing").hidden || event.preventDefault());
byId("pane").addEventListener("pointermove", (event) => {
  if (event.buttons !== 2 || byId("windowing").hidden) return;
  const [centre, span] = chosenWindow() ? [level.valueAsNumber, width.valueAsNumber] : windows["full range"];
  setByHand(rounded(centre + (event.movementY * span) / 300), rounded(span * 1.006 ** event.movementX));
});
