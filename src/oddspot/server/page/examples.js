// The images that the model holds: a strip of each kind, and a gallery in which to remove them.
import { call, urlOf } from "./api.js";
import { enable, onPress } from "./buttons.js";
import { byId, make, set, shortName } from "./dom.js";
import { tell } from "./notices.js";
import { isFitted, isIdle, modelKey, onDraw, run, state } from "./state.js";
import { joined } from "./words.js";

const [STRIP_LENGTH, STRIP_SIDE, GALLERY_SIDE] = [30, 96, 320];
const WARNINGS = { references: "Looks defective or unlike the others", bad: "Would have passed unseen, so check that it is bad" };
const gallery = byId("gallery");
let drawnKey = null;

const isSuspect = (example) => example.odd || example.doubtful;
const suspectsFirst = (examples) => examples.toSorted((a, b) => isSuspect(b) - isSuspect(a));
const pictureOf = ({ name }, side) =>
  make("img", { loading: "lazy", src: urlOf("examples/picture", { name, side, v: modelKey() }), alt: name, title: name });

function galleryEntry(example, kind) {
  const remove = make("button", { ariaLabel: `Remove ${example.name}` }, "Remove");
  onPress(remove, () => run(`Removing ${example.name}`, async () => {
    await call("DELETE", "examples", { name: example.name });
    tell(`Removed ${example.name}. Undo brings it back.`);
  }));
  return make("li", { className: isSuspect(example) ? "odd" : "" },
    pictureOf(example, GALLERY_SIDE),
    shortName(example.name),
    make("span", { className: "soft" }, joined(example.defect_type, isSuspect(example) && WARNINGS[kind])),
    remove);
}

function drawGallery() {
  const buttons = () => [...gallery.querySelectorAll("li button")];
  const focused = buttons().indexOf(document.activeElement);
  for (const kind of ["references", "bad"]) {
    byId(`gallery-${kind}`).replaceChildren(...suspectsFirst(state.model[kind]).map((example) => galleryEntry(example, kind)));
  }
  if (focused >= 0) (buttons()[focused] ?? buttons().at(-1)).focus();
}

function drawStrips() {
  const { model } = state;
  for (const kind of ["references", "bad"]) {
    const suspects = model[kind].filter(isSuspect).map((example) => example.name);
    byId(`strip-${kind}`).replaceChildren(...suspectsFirst(model[kind]).slice(0, STRIP_LENGTH).map((example) =>
      make("li", { className: isSuspect(example) ? "odd" : "" }, pictureOf(example, STRIP_SIDE))));
    set(byId(`count-${kind}`), { textContent: `${model[kind].length || ""}` });
    set(byId(`odd-${kind}`), { hidden: !suspects.length, textContent: `${WARNINGS[kind]}: ${suspects.join(", ")}` });
  }
  set(byId("good-empty"), { hidden: isFitted() });
  for (const id of ["bad", "model-tools", "model-facts"]) set(byId(id), { hidden: !isFitted() });
  const facts = joined(`Sees defects from ${Math.round(model.smallest_visible_defect)} px`, `${model.pose} pose`);
  set(byId("model-facts"), { textContent: facts, title: model.pose_reason ?? "" });
  set(byId("gallery-pose"), { textContent: `The pose is ${model.pose}: ${model.pose_reason}.` });
  byId("pick-good").classList.toggle("primary", !isFitted());
}

onDraw(() => {
  if (drawnKey !== modelKey()) {
    drawnKey = modelKey();
    drawStrips();
    if (gallery.open) drawGallery();
  }
  if (gallery.open) for (const button of gallery.querySelectorAll("li button")) enable(button, isIdle());
});

for (const id of ["show-gallery", "strip-references", "strip-bad"]) {
  byId(id).onclick = () => {
    drawGallery();
    gallery.showModal();
  };
}
byId("close-gallery").onclick = () => gallery.close();
