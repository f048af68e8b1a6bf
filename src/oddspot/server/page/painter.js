// The dialog in which a mask is painted.
import { byId } from "./dom.js";
import { paintedMask, setUpEasel } from "./easel.js";

const dialog = byId("painter");

// Gives null if the person cancels, and else their `mask`, which is null if they painted nothing.
export async function paint({ title, hint, action, picture, shape, earlier, tool = "brush", asksForType = false }) {
  [byId("painter-title").textContent, byId("painter-hint").textContent, byId("apply").textContent] = [title, hint, action];
  [byId("typing").hidden, byId("painting").hidden, byId("tool").value] = [!asksForType, !picture, tool];
  if (picture) await setUpEasel(picture, shape, earlier);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => (dialog.onclose = closed));
  return dialog.returnValue ? { mask: picture ? await paintedMask() : null } : null;
}

byId("apply").onclick = () => dialog.close("apply");
byId("cancel").onclick = () => dialog.close();
