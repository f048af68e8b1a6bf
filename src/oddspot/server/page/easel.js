// A canvas over a picture, with a brush, a box and an eraser, for the pointer and the keyboard.
import { byId, make } from "./dom.js";

const [SIDE, KEY_STEP, COLOUR] = [1024, 0.025, "#ff3df2"];
const [picture, canvas, ring] = byId("easel").children;
const pen = canvas.getContext("2d", { willReadFrequently: true });
// Places are shares of the picture's width and height.
let place = [0.5, 0.5];
// While a box is being drawn: its first corner, and the canvas before it.
let box = null;

const tool = () => byId("tool").value;
const inPixels = ([x, y]) => [x * canvas.width, y * canvas.height];
const allPixels = () => pen.getImageData(0, 0, canvas.width, canvas.height);

function moveTo(next, isPainting) {
  const [from, size] = [inPixels(place), (SIDE * byId("brush-size").value) / 100];
  place = next.map((share) => Math.min(1, Math.max(0, share)));
  const [x, y] = inPixels(place);
  Object.assign(ring.style, { left: `${100 * place[0]}%`, top: `${100 * place[1]}%`, width: tool() === "box" ? "8px" : `${(100 * size) / canvas.width}%` });
  const globalCompositeOperation = tool() === "eraser" ? "destination-out" : "source-over";
  Object.assign(pen, { lineWidth: size, lineCap: "round", strokeStyle: COLOUR, fillStyle: COLOUR, globalCompositeOperation });
  if (box) {
    pen.putImageData(box.before, 0, 0);
    pen.fillRect(...box.corner, x - box.corner[0], y - box.corner[1]);
  } else if (isPainting && tool() !== "box") {
    pen.beginPath();
    pen.moveTo(...from);
    pen.lineTo(x + 0.01, y);
    pen.stroke();
  }
}

function press() {
  if (tool() === "box") box = box ? null : { corner: inPixels(place), before: allPixels() };
  moveTo(place, true);
}

const placeOf = (event) => [event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight];
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  box = null;
  moveTo(placeOf(event), false);
  press();
};
canvas.onpointermove = (event) => moveTo(placeOf(event), event.buttons > 0);
canvas.onpointerup = () => (box = null);
canvas.onkeydown = (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (step) moveTo(place.map((share, axis) => share + step[axis] * KEY_STEP), event.shiftKey);
  else if (event.key === " ") press();
  else return;
  event.preventDefault();
};
byId("brush-size").oninput = byId("tool").onchange = () => {
  box = null;
  moveTo(place, false);
};
byId("wipe").onclick = () => {
  box = null;
  pen.reset();
};

async function loaded(image, src) {
  image.src = src;
  await image.decode().catch(() => Promise.reject(new Error("The picture to paint on could not be loaded.")));
  return image;
}

// `shape` is the picture's true width over its height, and `earlier` the address of a mask to start from.
export async function setUpEasel(pictureUrl, shape, earlier) {
  await loaded(picture, pictureUrl);
  shape ??= picture.naturalWidth / picture.naturalHeight;
  [canvas.width, canvas.height] = shape > 1 ? [SIDE, SIDE / shape] : [SIDE * shape, SIDE];
  Object.assign(picture.style, { width: `min(80vw, ${60 * shape}vh)`, aspectRatio: shape });
  if (earlier) {
    pen.drawImage(await loaded(make("img"), earlier), 0, 0, canvas.width, canvas.height);
    Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: COLOUR });
    pen.fillRect(0, 0, canvas.width, canvas.height);
  }
  box = null;
  moveTo([0.5, 0.5], false);
}

// A PNG that is bright where something is painted and black elsewhere, or null if nothing is.
export async function paintedMask() {
  if (!allPixels().data.some(Boolean)) return null;
  Object.assign(pen, { globalCompositeOperation: "destination-over", fillStyle: "#000" });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  return new Promise((done) => canvas.toBlob(done));
}
