// Buttons that change something.
import { set } from "./dom.js";

const DOUBLE_CLICK = 500;

// The second click of a double click is no second wish, however soon the first was met.
export function onPress(button, act) {
  let lastClick = -Infinity;
  button.onclick = ({ detail, timeStamp }) => {
    // `detail` counts the clicks, and is 0 for a key. Not every pointer counts past 1.
    const isSecond = detail > 1 || (detail === 1 && timeStamp - lastClick < DOUBLE_CLICK);
    if (detail) lastClick = timeStamp;
    if (button.ariaDisabled !== "true" && !isSecond) act();
  };
}

export const enable = (button, isEnabled) => set(button, { ariaDisabled: `${!isEnabled}` });

export function offerDownload(link, url) {
  enable(link, Boolean(url));
  if (url) link.href = url;
  else link.removeAttribute("href");
}
