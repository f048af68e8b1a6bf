// The open image: layers, zoom, slices, and each region beside its reference.
import { byId, call } from "./api.js";

const [pane, frame, slider] = ["window", "frame", "slice"].map(byId);
let open = null;
let zoom = 1;
let drawn = "";
let loading = false;
export const viewer = { onError: () => {} };

function setZoom(next) {
  const before = frame.getBoundingClientRect();
  const middle = pane.getBoundingClientRect();
  const across = (middle.x + pane.clientWidth / 2 - before.x) / before.width;
  const down = (middle.y + pane.clientHeight / 2 - before.y) / before.height;
  zoom = Math.min(24, Math.max(1, next));
  frame.style.setProperty("--zoom", zoom);
  pane.scrollTo(across * frame.offsetWidth - pane.clientWidth / 2, down * frame.offsetHeight - pane.clientHeight / 2);
  byId("zoom-fit").textContent = `${Math.round(100 * zoom)}%`;
}

// One request at a time, then the latest wish, so that dragging a slider never builds a queue.
async function load() {
  if (loading || !open) return;
  const { item, version, threshold } = open;
  const slice = Number(slider.value);
  const wanted = [item.id, slice, version, threshold].join();
  if (wanted === drawn) return;
  [loading, drawn] = [true, wanted];
  try {
    const detail = await call("GET", `review/${item.id}?slice=${slice}&threshold=${threshold}`);
    const source = `/api/review/${item.id}/picture?slice=${slice}&v=${version}`;
    if (byId("picture").getAttribute("src") !== source) {
      Object.assign(byId("picture"), { src: source, alt: item.name });
      await byId("picture").decode().catch(() => {});
    }
    frame.style.setProperty("--shape", detail.size[1] / detail.size[0]);
    byId("heat").src = detail.heat;
    byId("outline").src = detail.outline;
    byId("boxes").replaceChildren(...regionBoxes(detail.regions));
    const nothing = make("p", { className: "soft" }, "Nothing here is above the threshold.");
    byId("pairs").replaceChildren(...(detail.regions.length ? regionPairs(detail.regions) : [nothing]));
    byId("slicing").querySelector("output").value =
      `${slice} of 0–${item.slices - 1}: ${detail.note ?? `${detail.verdict}, ${detail.score.toFixed(3)}`}`;
  } catch (error) {
    // The image may have been cleared, or gone back to waiting, since it was asked for.
    if (![404, 409].includes(error.status)) viewer.onError(error);
  }
  loading = false;
  load();
}

export function showInViewer(item, verdict, version, threshold) {
  byId("viewer").hidden = !item;
  if (!item) {
    [open, drawn] = [null, ""];
    return;
  }
  if (item.id !== open?.item.id) {
    Object.assign(slider, { max: item.slices - 1, value: item.worst });
    setZoom(1);
  }
  open = { item, version, threshold };
  byId("slicing").hidden = item.slices < 2;
  byId("open-verdict").replaceChildren(verdictBadge(verdict));
  byId("open-name").textContent = item.name;
  const raised = item.slices > 1 && `threshold ${(threshold * item.allowance).toFixed(3)} for ${item.slices} slices`;
  byId("open-facts").textContent = [`score ${item.score.toFixed(3)}`, item.note, raised].filter(Boolean).join(" · ");
  load();
}

slider.oninput = load;
byId("fade").oninput = (event) => document.body.style.setProperty("--heat", event.target.value);
byId("zoom-in").onclick = () => setZoom(zoom * 1.5);
byId("zoom-out").onclick = () => setZoom(zoom / 1.5);
byId("zoom-fit").onclick = () => setZoom(1);
pane.onkeydown = ({ key }) => setZoom(zoom * ({ "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[key] ?? 1));
pane.onwheel = (event) => {
  event.preventDefault();
  setZoom(zoom * 1.002 ** -event.deltaY);
};
pane.onpointermove = (event) => {
  if (event.buttons && event.pointerType === "mouse") pane.scrollBy(-event.movementX, -event.movementY);
};
