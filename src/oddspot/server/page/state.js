// The page's state, kept in step with the server's. Every part of the page redraws from it.
import { call } from "./api.js";
import { complain, dismiss, tell } from "./notices.js";
import { isWaiting, sorted } from "./ranking.js";

const [BUSY_POLL, IDLE_POLL] = [400, 2000];
const painters = [];
let [timer, asked] = [0, 0];

export const state = {
  // Differs after each restart of the server.
  started: null,
  isOnline: true,
  model: null,
  items: [],
  order: "worst",
  openId: null,
  // The threshold on the slider. Only "Keep in model" sends it to the server's model.
  trial: null,
  tasks: new Set(),
};

export const threshold = () => state.trial ?? state.model.threshold;
export const isFitted = () => state.model.references.length > 0;
export const isIdle = () => !state.tasks.size;
export const openItem = () => state.items.find((item) => item.id === state.openId);
// Changes whenever pictures that came from the model may have.
export const modelKey = () => `${state.started}-${state.model.version}`;

export const onDraw = (paint) => painters.push(paint);

export function update(changes = {}) {
  Object.assign(state, changes);
  if (state.model) for (const paint of painters) paint();
}

function adopt({ started, model, items }) {
  if (state.started && started !== state.started) {
    tell("The server was restarted. The earlier results are gone, and this is the model that it has now.");
    state.trial = null;
  }
  items = sorted(items, state.order, model.threshold);
  const isSettled = isIdle() && !items.some(isWaiting);
  // Only a person changes the open image. If none is open, the first opens once the order is final.
  const openId = items.some((item) => item.id === state.openId) ? state.openId : isSettled ? items[0]?.id : null;
  update({ started, model, items, openId, isOnline: true });
}

// Asks the server once `after` is done. Any answer that is still on its way is dropped.
export async function refresh(after) {
  clearTimeout(timer);
  const turn = ++asked;
  await after;
  // A task ends only with an answer from after it, so that no button acts on what the page showed before.
  const done = [...state.tasks].filter((task) => task.isDone);
  const answer = await call("GET", "review").catch((error) => {
    if (error.status || !state.model) complain(error.message);
  });
  if (turn !== asked) return;
  for (const task of done) state.tasks.delete(task);
  if (answer) adopt(answer);
  else update({ isOnline: false });
  const isBusy = answer && (!isIdle() || (isFitted() && state.items.some(isWaiting)));
  timer = setTimeout(refresh, isBusy ? BUSY_POLL : IDLE_POLL);
}

// Does something on the server, with `label` as the status meanwhile. `work` may change `task.label`.
export async function run(label, work) {
  const task = { label };
  state.tasks.add(task);
  dismiss();
  update();
  clearTimeout(timer);
  timer = setTimeout(refresh, BUSY_POLL);
  await work(task).catch((error) => complain(error.message));
  task.isDone = true;
  await refresh();
}
