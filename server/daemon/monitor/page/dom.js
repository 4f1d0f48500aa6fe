// Makes and updates elements. Text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

// Children that are not nodes or text, such as the `false` of a condition, are left out.
const present = (children) => children.filter((child) => child instanceof Node || (child && typeof child === "string"));

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...present(children));
  return node;
}

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  node.append(...children);
  return withAttributes(node, attributes);
}

// `update` finds the node again by its key, wherever it has moved among its siblings.
export const keyed = (key, node) => withAttributes(node, { "data-key": key });

const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

// These are set by the visitor's own doing.
const KEPT_ATTRIBUTES = ["open", "aria-busy"];

function updateNode(node, wanted) {
  if (!(node instanceof Element)) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && !KEPT_ATTRIBUTES.includes(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  node.onclick = wanted.onclick;
  updateChildren(node, [...wanted.childNodes]);
}

function updateChildren(parent, wanted) {
  const spare = [...parent.childNodes];
  const nodes = wanted.map((one) => {
    const index = spare.findIndex((node) => identity(node) === identity(one));
    if (index < 0) return one;
    const [node] = spare.splice(index, 1);
    updateNode(node, one);
    return node;
  });
  for (const node of spare) node.remove();
  // A node that is moved loses the focus, so the others move around that one.
  const anchor = Math.max(0, nodes.findIndex((node) => node.contains(document.activeElement)));
  if (nodes.length > 0 && nodes[anchor].parentNode !== parent) parent.prepend(nodes[anchor]);
  for (let i = anchor - 1; i >= 0; i--) {
    if (nodes[i].nextSibling !== nodes[i + 1]) nodes[i + 1].before(nodes[i]);
  }
  for (let i = anchor + 1; i < nodes.length; i++) {
    if (nodes[i - 1].nextSibling !== nodes[i]) nodes[i - 1].after(nodes[i]);
  }
}

// Like replaceChildren, but it changes only what differs, so that focus and selections survive.
export function update(parent, ...children) {
  const around = [];
  for (let node = document.activeElement; node; node = node.parentElement) around.push(node);
  updateChildren(parent, present(children).map((child) => (child instanceof Node ? child : new Text(child))));
  if (around.length === 0 || around[0].isConnected) return;
  // The focused control is gone. A neighbour that acts could be pressed by mistake, so it is the
  // nearest link that takes over, or else the surrounding box.
  const home = around.find((node) => node.isConnected && node.matches("tr, li, [tabindex], dialog, form"));
  if (!home) return;
  const heir = (home.matches("tr") && home.querySelector(".link")) || withAttributes(home, { tabindex: -1 });
  heir.focus({ preventScroll: true });
}
