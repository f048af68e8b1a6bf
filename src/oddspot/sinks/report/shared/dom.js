// Makes and changes elements. Text from users goes in as text nodes, never as markup.
export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  Object.assign(node.style, style);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

// Writes only what differs, so that a redraw costs no layout and a screen reader repeats nothing.
export function set(node, properties) {
  for (const [name, value] of Object.entries(properties)) if (node[name] !== value) node[name] = value;
}

// Puts these nodes into `parent` in this order. Whichever has the focus keeps it.
export function arrange(parent, nodes) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, index) => parent.children[index] === node || parent.insertBefore(node, parent.children[index] ?? null));
  focused?.focus({ preventScroll: true });
}

export const verdictBadge = (verdict) => make("span", { className: `verdict ${verdict}` }, verdict);

const KEPT_END = 16;

// A name that is too long loses its middle, as files of one camera differ only at the end.
export function shortName(name) {
  const letters = [...name];
  const [start, end] = [letters.slice(0, -KEPT_END), letters.slice(-KEPT_END)].map((part) => make("span", {}, part.join("")));
  return make("b", { className: "short", title: name }, start, end);
}
