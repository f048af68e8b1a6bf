// The top of the page: what is going on, undo and redo, saving, and downloads.
import { call, urlOf } from "./api.js";
import { enable, offerDownload, onPress } from "./buttons.js";
import { byId, set } from "./dom.js";
import { tell } from "./notices.js";
import { isWaiting } from "./ranking.js";
import { isFitted, isIdle, onDraw, refresh, run, state, threshold } from "./state.js";
import { counted } from "./words.js";

onDraw(() => {
  const { model, items, tasks, isOnline } = state;
  const waiting = items.filter(isWaiting).length;
  const activity = [...tasks].at(-1)?.label ?? (isFitted() && waiting ? `Scoring, ${counted(waiting, "image")} to go` : "");
  set(byId("status"), { textContent: isOnline ? activity : "" });
  set(byId("offline"), { hidden: isOnline });
  set(byId("work"), { inert: !isOnline });

  for (const [id, verb] of [["undo", "Undo"], ["redo", "Redo"]]) {
    const label = model[id] ? `${verb} ${model[id]}` : verb;
    set(byId(id), { title: label, ariaLabel: label });
    enable(byId(id), Boolean(model[id]) && isIdle() && isOnline);
  }
  set(document, { title: `${model.unsaved ? "• " : ""}oddspot review` });
  set(byId("unsaved"), { hidden: !model.unsaved, textContent: model.can_save ? "Unsaved changes" : "Unsaved: download the model" });
  set(byId("save"), { hidden: !model.can_save, title: `Write ${model.file}` });
  enable(byId("save"), model.unsaved && isIdle() && isOnline);

  set(byId("downloads"), { hidden: !isFitted() });
  const isComplete = isOnline && items.length > 0 && !waiting;
  offerDownload(byId("get-model"), isOnline && urlOf("model/file"));
  offerDownload(byId("get-table"), isComplete && urlOf("review/results.csv", { threshold: threshold() }));
  offerDownload(byId("get-report"), isComplete && urlOf("review/report.html", { threshold: threshold() }));
});

async function save() {
  const { file, backup } = await call("POST", "model/save").catch((error) => {
    byId("reload").hidden = error.status !== 409;
    throw error;
  });
  const backedUp = backup ? ` It held another model, which is now in ${backup}.` : "";
  tell(`Saved to ${file}.${backedUp}${state.trial === null ? "" : " The threshold on the slider is a trial, and is not in it."}`);
}

async function reload() {
  const { file } = await call("POST", "model/reload");
  byId("reload").hidden = true;
  tell(`This is ${file} as it is now. Undo brings back the model with your changes.`);
}

onPress(byId("undo"), () => run("Undoing", () => call("POST", "undo", { version: state.model.version })));
onPress(byId("redo"), () => run("Redoing", () => call("POST", "redo", { version: state.model.version })));
onPress(byId("save"), () => run("Saving", save));
onPress(byId("reload"), () => run("Opening the model", reload));
// Downloading may save the model, and a link does not say when it is done.
byId("get-model").onclick = () => void setTimeout(refresh, 500);
addEventListener("beforeunload", (event) => state.isOnline && state.model?.unsaved && event.preventDefault());
