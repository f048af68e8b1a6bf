// Sends what a person drops to the server, and says what came of it.
import { call, formOf } from "./api.js";
import { byId } from "./dom.js";
import { acceptFiles, inBatches } from "./files.js";
import { complain, tell } from "./notices.js";
import { run, state, update } from "./state.js";
import { counted } from "./words.js";

const MOST_NAMED = 5;

function some(files) {
  if (!files.length) throw new Error("There are no images in what you dropped.");
  return files;
}

function report(noun, added, duplicates, problems) {
  const others = problems.length > MOST_NAMED ? `; and ${problems.length - MOST_NAMED} more` : "";
  const parts = [
    `Added ${counted(added, noun)}.`,
    duplicates && `Skipped ${counted(duplicates, "duplicate")}.`,
    problems.length && `Not added: ${problems.slice(0, MOST_NAMED).join("; ")}${others}.`,
  ];
  (problems.length ? complain : tell)(parts.filter(Boolean).join(" "));
}

async function addExamples(path, noun, files) {
  const { added, duplicates, unreadable } = await call("POST", path, { skip_unreadable: true }, formOf(some(files)));
  report(noun, added.length, duplicates, unreadable);
}

async function addToReview(files, task) {
  const [batches, label, problems] = [inBatches(some(files)), byId("known-as").value || null, []];
  let [added, duplicates] = [0, 0];
  for (const [index, batch] of batches.entries()) {
    task.label = `Uploading ${index + 1} of ${batches.length}`;
    try {
      const answer = await call("POST", "review", { label }, formOf(batch));
      [added, duplicates] = [added + answer.added, duplicates + answer.duplicates];
    } catch (error) {
      // A refused file does not hold back the others. A full or absent server does.
      const goesOn = [413, 422].includes(error.status);
      problems.push(`${batch[0].name}${goesOn ? "" : " and all after it"}: ${error.message}`);
      if (!goesOn) break;
    }
  }
  if (duplicates || problems.length) report("image", added, duplicates, problems);
}

async function openModel(files) {
  const [file, wasUnsaved] = [state.model.file, state.model.unsaved];
  await call("PUT", "model/file", {}, formOf(files));
  update({ trial: null });
  const parts = [
    `Opened ${files[0].name}.`,
    file && `${file} stays as it is, so download this model to keep changes to it.`,
    wasUnsaved && "The model before had unsaved changes: Undo brings it back.",
  ];
  tell(parts.filter(Boolean).join(" "));
}

const accept = (kind, label, work) =>
  acceptFiles(byId(`pick-${kind}`), byId(`files-${kind}`), byId(kind), (files) => run(label, (task) => work(files, task)));

accept("good", "Learning the good images", (files) => addExamples("references", "good image", files));
accept("bad", "Learning the bad examples", (files) => addExamples("bad", "bad example", files));
accept("check", "Uploading", addToReview);
accept("model", "Opening the model", openModel);
