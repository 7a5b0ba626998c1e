// Views describe elements with `h`, and `patch` makes the document match, so that an update keeps the
// focus, the selection and the scroll position. A string can only ever become a text node or an attribute.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;
const drawn = new WeakMap();

class Description {
  constructor(selector, props, children) {
    const [tag, ...classes] = selector.split(".");
    this.tag = tag || "div";
    this.props = { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null };
    this.children = children;
    this.identity = `${selector} ${props.key ?? ""}`;
  }
}

/**
 * `h("a.quiet", {href}, "text")`. Besides attributes and `on…` handlers, the props may hold `key`, `vars`
 * (custom properties), `mounted(element)` and `updated(element)`.
 */
export function h(selector, ...rest) {
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  return new Description(selector, props, rest);
}

/** Gives the callbacks to run once the whole document is up to date. */
export function patch(parent, children, callbacks = []) {
  const wanted = [children].flat(Infinity).filter((child) => child || child === 0);
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => drawn.get(node)?.identity);
  const nodes = wanted.map((child) => spare.get(child.identity)?.pop() ?? create(parent, child));
  for (const unused of spare.values()) unused.forEach((node) => node.remove());

  let next = parent.firstChild;
  nodes.forEach((node, place) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    const child = wanted[place];
    if (child instanceof Description) update(node, child, callbacks);
    else write(node, String(child));
  });
  return callbacks;
}

/** A character that would turn our own words around is spelt out, except where the text goes back in a form. */
function write(node, text) {
  const editable = node.parentNode.matches("textarea, option");
  const shown = editable ? text : text.replace(REORDERING, (each) => `\\u${each.charCodeAt(0).toString(16)}`);
  if (node.data !== shown) node.data = shown;
}

function create(parent, child) {
  if (!(child instanceof Description)) return document.createTextNode("");
  const vector = child.tag === "svg" || parent.namespaceURI === SVG;
  return vector ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(element, description, callbacks) {
  const before = drawn.get(element)?.props;
  const { key, mounted, updated, vars, ...props } = description.props;
  drawn.set(element, description);
  patch(element, description.children, callbacks);
  for (const name of Object.keys(before ?? {})) {
    if (!(name in description.props)) assign(element, name, null);
  }
  for (const [name, value] of Object.entries(props)) {
    if (value !== before?.[name]) assign(element, name, value);
  }
  for (const [name, value] of Object.entries(vars ?? {})) {
    if (value !== before?.vars?.[name]) element.style.setProperty(`--${name}`, value);
  }
  if (mounted && !before) callbacks.push(() => mounted(element));
  if (updated) callbacks.push(() => updated(element));
}

function assign(element, name, value) {
  if (name.startsWith("on") || PROPERTIES.has(name)) element[name] = value ?? null;
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
}
