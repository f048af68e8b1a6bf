// The open image. Its picture and layers are shown together or not at all, and never under another's name.
import { call, request, urlOf } from "./api.js";
import { offerDownload } from "./buttons.js";
import { byId, make, set, shortName } from "./dom.js";
import { drawFrame, explanations } from "./frame.js";
import { isScored, verdictOf } from "./ranking.js";
import { chosenSlice, drawSlices, startSlices } from "./slices.js";
import { isFitted, modelKey, onDraw, openItem, state, threshold } from "./state.js";
import { chosenWindow, offerWindows, startWindows } from "./windows.js";
import { reasonInWords, scoreFacts, sentence } from "./words.js";
import { zoomable } from "./zoom.js";

const frame = byId("frame");
const zoom = zoomable(byId("pane"), frame, (factor) => (byId("zoom-fit").textContent = `${Math.round(100 * factor)}%`));
// What is on the screen: `key` says for which wish, and `picture` is its address in the browser's memory.
let shown = null;
let [openId, startedId, isLoading] = [null, null, false];

export const shownFrame = () => shown;

function blank(message) {
  if (shown) URL.revokeObjectURL(shown.picture);
  shown = null;
  frame.replaceChildren();
  byId("explanations").replaceChildren();
  set(byId("pane-message"), { textContent: message });
}

function wish() {
  const item = openItem();
  if (!item || !isScored(item)) return null;
  const slice = chosenSlice();
  const pictureUrl = urlOf(`review/${item.id}/picture`, { slice, window: chosenWindow(), v: modelKey() });
  return { item, slice, pictureUrl, threshold: threshold(), key: `${pictureUrl} ${threshold()}` };
}

async function fetchFrame({ item, slice, pictureUrl, threshold, key }) {
  const known = pictureUrl === shown?.pictureUrl && shown.blob;
  const [layers, blob] = await Promise.all([
    call("GET", `review/${item.id}`, { slice, threshold }),
    known || request("GET", pictureUrl).then((response) => response.blob()),
  ]);
  return { ...layers, slice, pictureUrl, key, blob };
}

async function show(next, item) {
  const picture = URL.createObjectURL(next.blob);
  const ready = drawFrame(make("div"), { ...next, picture }, item.name);
  // Or the frame would flicker while they are decoded.
  await Promise.all([...ready.querySelectorAll("img")].map((image) => image.decode()));
  if (wish()?.item.id !== item.id) return URL.revokeObjectURL(picture);
  blank("");
  shown = { ...next, picture };
  frame.style.setProperty("--shape", next.shape);
  frame.replaceChildren(...ready.children);
  const nothing = next.regions.length ? [] : [make("p", { className: "soft" }, "Nothing here is above the threshold.")];
  byId("explanations").replaceChildren(...nothing, ...explanations(shown));
  if (next.is_grey) offerWindows(item);
}

// One request at a time, then the latest wish, so that dragging a slider never builds a queue.
async function load() {
  const wanted = wish();
  if (isLoading || !wanted || wanted.key === shown?.key) return;
  isLoading = true;
  try {
    await show(await fetchFrame(wanted), wanted.item);
  } catch (error) {
    // The next poll redraws, and so tries again.
    if (openId === wanted.item.id) blank(`The picture could not be shown. ${sentence(error.message)}`);
  }
  isLoading = false;
  if (openItem()) drawFacts(openItem());
  if (wish()?.key !== wanted.key) load();
}

function drawFacts(item) {
  const verdict = verdictOf(item, threshold());
  const own = threshold() * item.allowance;
  const flagged = shown?.slice_scores.filter((score) => score > own).length;
  set(byId("open-verdict"), { className: `verdict ${verdict}`, textContent: verdict });
  set(byId("open-facts"), { textContent: isScored(item) ? scoreFacts(item, own, flagged) : "" });
  set(byId("open-reason"), { textContent: verdict === "anomalous" ? reasonInWords(item.reason, item.defect_type) : (item.note ?? "") });
  for (const kind of ["map", "mask"]) {
    offerDownload(byId(`get-${kind}`), isScored(item) && urlOf(`review/${item.id}/download/${kind}`, { threshold: threshold() }));
  }
  drawSlices(shown, own);
}

function welcome() {
  if (!isFitted()) return ["Show it what good looks like", "Add a few good images, or open a saved model. They go only to this oddspot server."];
  if (!state.items.length) return ["Ready to check", "Add the images that you want checked. The worst come first."];
  return ["Scoring", "The worst image opens when all are scored. You can open any other now."];
}

onDraw(() => {
  const item = isFitted() ? openItem() : null;
  set(byId("viewer"), { hidden: !item });
  set(byId("welcome"), { hidden: Boolean(item) });
  welcome().forEach((text, index) => set(byId("welcome").children[index], { textContent: text }));
  if (item?.id !== openId) {
    [openId, startedId] = [item?.id, null];
    zoom.fit();
    blank("");
    startWindows(load);
    startSlices({ slices: 0, worst: 0 }, load);
    if (item) byId("open-name").replaceChildren(shortName(item.name));
  }
  if (!item) return;
  if (!isScored(item)) blank(item.error ? `It could not be scored: ${item.error}` : "Scoring");
  else if (startedId !== item.id) {
    startedId = item.id;
    set(byId("pane-message"), { textContent: "" });
    startSlices(item, load);
  }
  drawFacts(item);
  load();
});

byId("fade").oninput = (event) => document.body.style.setProperty("--heat", event.target.value);
for (const action of ["in", "out", "fit"]) byId(`zoom-${action}`).onclick = () => zoom[action]();
