// The choice among a server's models, and the link between the review and the line.
import { call, modelName } from "./api.js";
import { byId, make } from "./dom.js";

export async function setUpNavigation({ needsModel }) {
  const { models, history } = await call("GET", "server");
  const addressFor = (name) => `${location.pathname}${name ? `?${new URLSearchParams({ model: name })}` : ""}`;
  if (needsModel && modelName === null && models.length > 1) return location.replace(addressFor(models[0]));
  const choices = [...(needsModel ? [] : [["", "All models"]]), ...models.map((name) => [name, name])];
  const picker = byId("models");
  picker.replaceChildren(...choices.map(([value, text]) => make("option", { value, selected: value === modelName }, text)));
  picker.hidden = models.length < 2;
  picker.onchange = () => location.assign(addressFor(picker.value));
  Object.assign(byId("other-page"), { hidden: !history, search: location.search });
}
