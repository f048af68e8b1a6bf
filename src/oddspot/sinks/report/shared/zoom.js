// Zooms a frame inside its pane, by wheel or key, and pans it by dragging.
const [MOST_ZOOM, ZOOM_STEP] = [24, 1.5];
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 };

export function zoomable(pane, frame, onZoom = () => {}) {
  let zoom = 1;

  // What lies under the pointer stays under it. Without a pointer, the pane's middle stays.
  function zoomBy(factor, pointer) {
    const corner = pane.getBoundingClientRect();
    const [x, y] = pointer ?? [corner.x + pane.clientWidth / 2, corner.y + pane.clientHeight / 2];
    const before = frame.getBoundingClientRect();
    zoom = Math.min(MOST_ZOOM, Math.max(1, zoom * factor));
    frame.style.setProperty("--zoom", zoom);
    // Margins let the frame lie off centre while it is still narrower than the pane.
    frame.classList.toggle("zoomed", zoom > 1);
    const after = frame.getBoundingClientRect();
    pane.scrollBy(
      after.x + ((x - before.x) * after.width) / before.width - x,
      after.y + ((y - before.y) * after.height) / before.height - y,
    );
    onZoom(zoom);
  }

  pane.onkeydown = (event) => event.key in ZOOM_KEYS && !event.ctrlKey ? zoomBy(ZOOM_KEYS[event.key]) : undefined;
  pane.onwheel = (event) => {
    event.preventDefault();
    zoomBy(1.002 ** -event.deltaY, [event.clientX, event.clientY]);
  };
  pane.onpointermove = (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") pane.scrollBy(-event.movementX, -event.movementY);
  };
  return { in: () => zoomBy(ZOOM_STEP), out: () => zoomBy(1 / ZOOM_STEP), fit: () => zoom > 1 && zoomBy(0) };
}
