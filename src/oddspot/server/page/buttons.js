// Buttons that change something.
import { set } from "./dom.js";

// The second click of a double click is no second wish, however soon the first was met.
export function onPress(button, act) {
  button.onclick = (event) => {
    if (button.ariaDisabled !== "true" && event.detail < 2) act();
  };
}

export const enable = (button, isEnabled) => set(button, { ariaDisabled: `${!isEnabled}` });

export function offerDownload(link, url) {
  enable(link, Boolean(url));
  if (url) link.href = url;
  else link.removeAttribute("href");
}
