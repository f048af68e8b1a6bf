// What a person says of the open image: a label, which only counts, or a lesson, which changes the model.
import { call } from "./api.js";
import { enable, onPress } from "./buttons.js";
import { byId, make, set } from "./dom.js";
import { reveal } from "./list.js";
import { complain, tell } from "./notices.js";
import { paint } from "./painter.js";
import { isScored, mostWorthLabelling } from "./ranking.js";
import { isIdle, onDraw, openItem, refresh, run, state, threshold, update } from "./state.js";
import { shownFrame } from "./viewer.js";

const KEYS = { g: "label-good", b: "label-bad", n: "next-to-label" };
// Labels go one after another, so that the last that was given is the one that holds.
let labelling = Promise.resolve();

function toggleLabel(label) {
  const item = openItem();
  item.label = item.label === label ? null : label;
  const body = { label: item.label };
  update();
  labelling = labelling.then(() => call("PUT", `review/${item.id}/label`, {}, body)).catch((error) => complain(error.message));
  refresh(labelling);
}

async function teach({ id, name }, verb, parameters, mask) {
  const { added } = await call("POST", `review/${id}/${verb}`, parameters, mask);
  if (!added) tell(`The model holds ${name} already, so it is unchanged.`);
}

async function reject() {
  const [item, frame] = [openItem(), shownFrame()];
  const types = new Set(state.model.bad.map((example) => example.defect_type).filter(Boolean));
  byId("defect-types").replaceChildren(...[...types].map((value) => make("option", { value })));
  byId("defect-type").value = "";
  // One slice's mask says nothing of the others.
  const canPaint = frame && !item.slices;
  const answer = await paint({
    title: `${item.name} is bad`,
    hint: canPaint ? "Name the kind of defect and paint over it, if you like. Neither is needed." : "Name the kind of defect, if you like.",
    picture: canPaint ? frame.pictureUrl : null,
    shape: frame?.shape,
    asksForType: true,
    action: "Add as a bad example",
  });
  const defect_type = byId("defect-type").value.trim() || null;
  if (answer) run("Adding it to the bad examples", () => teach(item, "reject", { defect_type }, answer.mask));
}

onDraw(() => {
  const item = openItem();
  if (!item) return;
  for (const [label, id, offer, done] of [["good", "accept", "This one is fine", "Now a reference"], ["bad", "reject", "This one is bad", "Now a bad example"]]) {
    set(byId(id), { textContent: item.taught && item.label === label ? done : offer });
    enable(byId(id), isScored(item) && !(item.taught && item.label === label) && isIdle());
    set(byId(`label-${label}`), { ariaPressed: `${item.label === label}` });
    enable(byId(`label-${label}`), !item.taught);
  }
  enable(byId("next-to-label"), state.items.some((other) => other !== item && isScored(other) && other.label === null));
});

onPress(byId("label-good"), () => toggleLabel("good"));
onPress(byId("label-bad"), () => toggleLabel("bad"));
onPress(byId("next-to-label"), () => reveal(mostWorthLabelling(state.items.filter((item) => item !== openItem()), threshold())));
onPress(byId("accept"), () => run("Adding it to the good images", () => teach(openItem(), "accept")));
onPress(byId("reject"), () => reject().catch((error) => complain(error.message)));
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("select, input:not([type=range])") || event.target.closest("dialog");
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
  if (event.key in KEYS && isPlain && !isTyping && state.isOnline && !byId("viewer").hidden) byId(KEYS[event.key]).click();
});
