// One line that says what went wrong, or what came of an action. A dialog that hides it has its own copy.
import { set } from "./dom.js";
import { sentence } from "./words.js";

const boxes = [...document.querySelectorAll(".notice")];

function show(text, isProblem) {
  for (const box of boxes) {
    set(box, { hidden: !text, className: `notice line ${isProblem ? "problem" : ""}` });
    box.firstChild.textContent = text && sentence(text);
  }
}

export const tell = (text) => show(text, false);
export const complain = (text) => show(text, true);
export const dismiss = () => show("", false);

for (const box of boxes) box.lastChild.onclick = dismiss;
