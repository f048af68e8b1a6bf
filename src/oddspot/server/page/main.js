// Holds the page's state, and redraws from it.
import { acceptFiles, byId, call, formOf, inBatches } from "./api.js";
import { openPainter } from "./painter.js";
import { drawHistogram, drawList, isScored, verdictOf, worstFirst } from "./results.js";
import { showInViewer, viewer } from "./viewer.js";

const [BUSY_POLL, IDLE_POLL, MOST_THUMBNAILS] = [350, 4000, 60];
let model = null;
let items = [];
let chosen = null;
// The threshold on the slider. Only "Keep in model" sends it to the server's model.
let dragged = null;
let [timer, asked, drawnVersion] = [0, 0, null];
const tasks = new Set();

const threshold = () => dragged ?? model.threshold;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const openItem = () => items.find((item) => item.id === chosen) ?? items[0];

function complain(error) {
  byId("problem").hidden = false;
  byId("problem").firstChild.textContent = error.message[0].toUpperCase() + error.message.slice(1);
}

function drawModel() {
  const count = model.references.length;
  const odd = model.references.filter((reference) => reference.odd).map((reference) => reference.name);
  byId("good-empty").hidden = count > 0;
  byId("good-count").textContent = count ? `${count} · sees defects from ${Math.round(model.smallest_visible_defect)} px` : "";
  byId("references").replaceChildren(...model.references.slice(0, MOST_THUMBNAILS).map(({ name, odd }, index) =>
    make("li", { className: odd ? "odd" : "" }, make("img", { src: `/api/references/${index}?v=${model.version}`, alt: name, title: name }))));
  Object.assign(byId("odd"), { hidden: !odd.length, textContent: `Looks defective or unlike the others: ${odd.join(", ")}` });
  Object.assign(byId("paint"), { hidden: !count, textContent: model.ignores ? "Edit ignored" : "Ignore a region" });
  byId("downloads").hidden = !count;
  byId("pick-good").classList.toggle("primary", !count);
}

function welcome(item) {
  if (!model.references.length) return ["Show it what good looks like", "Add a few good images, or open a saved model. They go only to this oddspot server."];
  if (!item) return ["Ready to check", "Add the images that you want checked. The worst come first."];
  return item.error ? [`${item.name} could not be scored`, item.error] : ["Scoring", item.name];
}

function drawTuning(verdicts) {
  const count = (verdict) => verdicts.filter((one) => one === verdict).length;
  const failed = count("error") ? `, ${count("error")} not scored` : "";
  byId("counts").textContent = `${count("anomalous")} of ${count("anomalous") + count("normal")} anomalous${failed}`;
  byId("threshold-value").textContent = threshold().toFixed(3);
  byId("promise").textContent = dragged === null ? model.promise : "A trial: the page and its downloads follow it, and the model does not yet.";
  byId("keep").hidden = dragged === null;
  byId("reset").hidden = threshold() === model.fitted_threshold;
  drawHistogram(items, model, threshold());
}

function draw() {
  if (!model) return;
  if (drawnVersion !== model.version) {
    [drawnVersion, dragged] = [model.version, null];
    drawModel();
  }
  const fitted = model.references.length > 0;
  const verdicts = items.map((item) => verdictOf(item, threshold()));
  const waiting = verdicts.filter((verdict) => verdict === "waiting").length;
  const activity = [...tasks].at(-1)?.label ?? (fitted && waiting ? `Scoring, ${counted(waiting, "image")} to go` : "");
  if (byId("status").textContent !== activity) byId("status").textContent = activity;
  byId("status").classList.toggle("busy", Boolean(activity));
  Object.assign(byId("undo"), { hidden: !model.undo, textContent: `Undo ${model.undo}` });
  Object.assign(byId("save"), { hidden: !model.can_save, disabled: !model.unsaved, textContent: model.unsaved ? "Save model" : "Saved" });
  for (const [id, name] of [["get-table", "results.csv"], ["get-report", "report.html"]]) {
    byId(id).ariaDisabled = !items.length || waiting > 0;
    if (items.length && !waiting) byId(id).href = `/api/review/${name}?threshold=${threshold()}`;
    else byId(id).removeAttribute("href");
  }
  byId("check-empty").hidden = items.length > 0;
  byId("clear").hidden = !items.length;
  byId("pick-check").classList.toggle("primary", fitted && !items.length);
  byId("tuning").hidden = !fitted || !items.length;
  if (!byId("tuning").hidden) drawTuning(verdicts);

  const item = openItem();
  drawList(items, model.version, threshold(), item?.id, (id) => ((chosen = id), draw()));
  const viewable = item && isScored(item) ? item : null;
  showInViewer(viewable, viewable && verdictOf(item, threshold()), model.version, threshold());
  Object.assign(byId("accept"), { disabled: item?.accepted || tasks.size > 0, textContent: item?.accepted ? "Now a reference" : "This one is fine" });
  byId("welcome").hidden = Boolean(viewable);
  welcome(item).forEach((text, index) => (byId("welcome").children[index].textContent = text));
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++asked;
  const state = await call("GET", "review").catch(complain);
  if (turn !== asked) return;
  if (state) [model, items] = [state.model, worstFirst(state.items)];
  draw();
  const busy = tasks.size || (model?.references.length && items.some((item) => verdictOf(item) === "waiting"));
  timer = setTimeout(refresh, state && busy ? BUSY_POLL : IDLE_POLL);
}

async function run(label, work) {
  const task = { label };
  tasks.add(task);
  byId("problem").hidden = true;
  draw();
  refresh();
  try {
    await work(task);
  } catch (error) {
    complain(error);
  }
  tasks.delete(task);
  await refresh();
}

function some(files) {
  if (!files.length) throw new Error("There are no images in what you dropped.");
  return files;
}

acceptFiles(byId("pick-good"), byId("files-good"), byId("good"), (files) =>
  run("Learning the good images", () => call("POST", "references", formOf(some(files)))));
acceptFiles(byId("pick-model"), byId("files-model"), null, (files) =>
  run("Opening the model", () => call("PUT", "model/file", formOf(files))));
acceptFiles(byId("pick-check"), byId("files-check"), byId("check"), (files) =>
  run("Uploading", async (task) => {
    const batches = inBatches(some(files));
    for (const [index, batch] of batches.entries()) {
      task.label = `Uploading ${index + 1} of ${batches.length}`;
      // A refused file does not hold back the others. A full or absent server does.
      await call("POST", "review", formOf(batch)).catch((error) => {
        if (![413, 422].includes(error.status)) throw error;
        complain(new Error(`Not added, ${batch[0].name}: ${error.message}`));
      });
    }
  }));

viewer.onError = complain;
byId("problem").lastChild.onclick = () => (byId("problem").hidden = true);
byId("threshold").oninput = (event) => ((dragged = Number(event.target.value)), draw());
byId("keep").onclick = () => run("Setting the threshold", () => call("PUT", "threshold", { threshold: dragged }));
byId("reset").onclick = () => {
  dragged = null;
  if (model.threshold === model.fitted_threshold) draw();
  else run("Setting the threshold", () => call("PUT", "threshold", { threshold: null }));
};
byId("accept").onclick = () => {
  chosen = openItem().id;
  run("Adding it to the good images", () => call("POST", `review/${chosen}/accept`));
};
byId("undo").onclick = () => run("Undoing", () => call("POST", "undo"));
byId("save").onclick = () => run("Saving", () => call("POST", "model/save"));
byId("clear").onclick = () => confirm(`Remove ${counted(items.length, "result")} from this page?`) && run("Clearing", () => call("DELETE", "review"));
byId("paint").onclick = () =>
  openPainter(model, (mask) => run("Applying the ignored region", () => call(mask ? "PUT" : "DELETE", "ignore", mask))).catch(complain);
refresh();
