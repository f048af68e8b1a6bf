// Paints the region to ignore over the first reference.
import { byId } from "./api.js";

const SIDE = 1024;
const COLOUR = "#ff3df2";
const dialog = byId("painter");
const [picture, canvas, ring] = byId("easel").children;
const pen = canvas.getContext("2d");
// The brush's place, as shares of the picture's width and height.
let [x, y] = [0.5, 0.5];

function moveTo(nextX, nextY, painting) {
  const size = byId("brush-size").value / 100;
  const from = [x * canvas.width, y * canvas.height];
  [x, y] = [nextX, nextY].map((share) => Math.min(1, Math.max(0, share)));
  Object.assign(ring.style, { left: `${100 * x}%`, top: `${100 * y}%`, width: `${(100 * size * SIDE) / canvas.width}%` });
  if (!painting) return;
  Object.assign(pen, { lineWidth: size * SIDE, lineCap: "round", strokeStyle: COLOUR });
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(x * canvas.width + 0.01, y * canvas.height);
  pen.stroke();
}

const placeOf = (event) => [event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight];
canvas.onpointerdown = (event) => [false, true].forEach((painting) => moveTo(...placeOf(event), painting));
canvas.onpointermove = (event) => moveTo(...placeOf(event), event.buttons > 0);
canvas.onkeydown = (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], " ": [0, 0] }[event.key];
  if (!step) return;
  event.preventDefault();
  moveTo(x + step[0] * 0.025, y + step[1] * 0.025, event.key === " " || event.shiftKey);
};
byId("brush-size").oninput = () => moveTo(x, y, false);
byId("wipe").onclick = () => canvas.getContext("2d").reset();
byId("cancel").onclick = () => dialog.close();

// `apply` gets the mask as a PNG, or null if nothing is painted.
export async function openPainter(model, apply) {
  picture.src = `/api/references/0?v=${model.version}`;
  await picture.decode();
  const scale = SIDE / Math.max(picture.naturalWidth, picture.naturalHeight);
  [canvas.width, canvas.height] = [picture.naturalWidth * scale, picture.naturalHeight * scale];
  picture.style.width = `min(80vw, ${(66 * canvas.width) / canvas.height}vh)`;
  if (model.ignores) {
    const earlier = make("img", { src: `/api/ignore?v=${model.version}` });
    await earlier.decode();
    pen.drawImage(earlier, 0, 0, canvas.width, canvas.height);
    Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: COLOUR });
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.globalCompositeOperation = "source-over";
  }
  byId("apply").onclick = () => {
    dialog.close();
    if (pen.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)) canvas.toBlob(apply);
    else apply(null);
  };
  dialog.showModal();
  moveTo(0.5, 0.5, false);
}
