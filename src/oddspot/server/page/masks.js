// Draws the model's ignored region and its zones over the first reference.
import { call, urlOf } from "./api.js";
import { onPress } from "./buttons.js";
import { byId, set } from "./dom.js";
import { complain } from "./notices.js";
import { paint } from "./painter.js";
import { modelKey, onDraw, run, state } from "./state.js";

const MASKS = {
  ignore: {
    isSet: (model) => model.ignores,
    labels: ["Ignore a region", "Edit ignored"],
    dialog: { title: "Paint what to ignore", hint: "Such as a serial number.", tool: "brush" },
  },
  zones: {
    isSet: (model) => model.zones > 0,
    labels: ["Draw zones", "Edit zones"],
    dialog: { title: "Draw the zones", hint: "Only these areas are inspected. Each separate one gets its own verdict.", tool: "box" },
  },
};

async function edit(kind) {
  const { isSet, dialog } = MASKS[kind];
  const wasSet = isSet(state.model);
  const answer = await paint({
    ...dialog,
    picture: urlOf("examples/picture", { name: state.model.references[0].name, v: modelKey() }),
    earlier: wasSet && urlOf(`masks/${kind}`, { v: modelKey() }),
    action: "Apply",
  });
  if (answer?.mask || (answer && wasSet)) run("Fitting again", () => call(answer.mask ? "PUT" : "DELETE", `masks/${kind}`, {}, answer.mask));
}

for (const [kind, { isSet, labels }] of Object.entries(MASKS)) {
  onDraw(() => set(byId(`edit-${kind}`), { textContent: labels[Number(isSet(state.model))] }));
  onPress(byId(`edit-${kind}`), () => edit(kind).catch((error) => complain(error.message)));
}
