// The line's last parts, and the dialog that overrules one's verdict.
import { call, urlOf } from "./api.js";
import { onPress } from "./buttons.js";
import { arrange, byId, make, shortName, verdictBadge } from "./dom.js";
import { complain, dismiss } from "./notices.js";
import { joined, reasonInWords } from "./words.js";

const dialog = byId("overruling");
let rows = new Map();

export const timeInWords = (time) => new Date(time).toLocaleString();
const nameOf = (record) => record.serial ?? record.path ?? `Record ${record.id}`;
const pictureOf = (record, heatmap) => urlOf(`history/${record.id}/picture`, { heatmap });

function factsOf(record) {
  const score = record.score !== null && `score ${record.score.toFixed(3)}, threshold ${record.threshold.toFixed(3)}`;
  const overruled = record.final_verdict !== record.verdict && `overruled: the model said ${record.verdict}`;
  return joined(timeInWords(record.time), record.model, overruled, score, reasonInWords(record.reason, record.defect_type), record.error);
}

function offerOverruling(record, onOverruled) {
  dismiss();
  byId("overruling-title").replaceChildren(verdictBadge(record.final_verdict), " ", nameOf(record));
  byId("overruling-facts").textContent = factsOf(record);
  const pictures = [["The part", false], ["Under its heatmap", true]].map(([alt, heatmap]) => record.has_picture && make("img", { src: pictureOf(record, heatmap), alt }));
  byId("overruling-pictures").replaceChildren(...pictures.filter(Boolean));
  byId("overrulings").replaceChildren(...record.overrulings.map(({ time, verdict, who, why }) => make("li", {}, joined(timeInWords(time), `set to ${verdict}`, who, why))));
  byId("why").value = "";
  for (const verdict of ["normal", "anomalous"]) {
    byId(`overrule-${verdict}`).hidden = verdict === record.final_verdict;
    onPress(byId(`overrule-${verdict}`), async () => {
      const body = { verdict, who: byId("who").value.trim() || null, why: byId("why").value.trim() || null };
      await call("POST", `history/${record.id}/overrule`, {}, body).then(() => dialog.close(), (error) => complain(error.message));
      onOverruled();
    });
  }
  dialog.showModal();
}

function newRow(record) {
  const picture = record.has_picture ? make("img", { src: pictureOf(record, true), alt: "", loading: "lazy" }) : make("span");
  picture.className = "thumbnail";
  return make("li", {},
    picture,
    make("span", { className: "words" }, shortName(nameOf(record)), make("span", { className: "soft" })),
    make("span"),
    make("button", { ariaLabel: `Overrule ${nameOf(record)}` }, "Overrule"));
}

export function drawParts(records, onOverruled) {
  rows = new Map(records.map((record) => [record.id, rows.get(record.id) ?? newRow(record)]));
  for (const record of records) {
    const [, words, badge, button] = rows.get(record.id).children;
    words.lastChild.textContent = factsOf(record);
    badge.replaceWith(verdictBadge(record.final_verdict));
    button.onclick = () => offerOverruling(record, onOverruled);
  }
  arrange(byId("parts"), [...rows.values()]);
}

byId("cancel").onclick = () => dialog.close();
