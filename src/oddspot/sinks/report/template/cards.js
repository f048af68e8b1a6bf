// What the list and the enlarged view both show of a row.
import { byId, make, verdictBadge } from "../shared/dom.js";
import { reasonInWords, scoreFacts } from "../shared/words.js";

export const cardOf = (frame) => JSON.parse(byId(`card-${frame.card}`).textContent);

export function heading(row) {
  const facts = row.verdict === "error" ? "" : scoreFacts(row, row.threshold, row.flagged_slices);
  const reason = reasonInWords(row.reason, row.defect_type);
  return make("div", {},
    make("div", { className: "line" },
      verdictBadge(row.verdict), make("span", { className: "name" }, row.path), make("span", { className: "soft push" }, facts)),
    reason && make("p", { className: "reason" }, reason),
    row.note && row.note !== row.reason && make("p", { className: "soft" }, row.note));
}
