// Builds elements, and brings those on the page up to date. Strings only ever become text
// nodes and attribute values, so nothing that a user has named can become markup.

// These characters would hide or reorder the text around them, so they are shown as escapes.
const invisible = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

const visible = text => text.replace(invisible, c => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

function nodesOf(children) {
  return children.flat(Infinity)
    .filter(child => child !== false && child !== null && child !== undefined && child !== '')
    .map(child => child instanceof Node ? child : document.createTextNode(visible(String(child))));
}

function build(element, classes, rest) {
  const hasProperties = rest[0]?.constructor === Object;
  const properties = hasProperties ? rest.shift() : {};
  element.handlers = {};
  for (const [name, value] of Object.entries(properties)) {
    if (name === 'key') element.key = value;
    else if (name === 'class') classes.push(value || '');
    else if (name === 'style') Object.assign(element.style, value);
    else if (name.startsWith('on')) element[name] = element.handlers[name] = value;
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : value);
  }
  if (classes.length) element.setAttribute('class', classes.join(' ').trim());
  element.append(...nodesOf(rest));
  return element;
}

// h('a.quiet', {href}, 'text') returns an element. The properties may be left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElement(tag), classes, rest);
}

// svg is h for the elements of a drawing.
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, rest);
}

// render makes parent's children look like the given ones, and changes as little as it can. The
// focus, a selection and an open <details> thus outlast an update. Rows are matched by their key.
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, nodesOf(children));
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({preventScroll: true});
}

function patchChildren(parent, wanted) {
  const keyed = new Map(), unkeyed = [];
  for (const old of parent.childNodes) {
    if (old.key === undefined) unkeyed.push(old);
    else keyed.set(old.key, old);
  }
  const result = wanted.map(node => {
    if (node.parentNode === parent) return node;
    const old = node.key === undefined ? unkeyed.shift() : keyed.get(node.key);
    keyed.delete(node.key);
    return old?.nodeName === node.nodeName ? patch(old, node) : node;
  });
  const kept = new Set(result);
  for (const old of [...parent.childNodes]) {
    if (!kept.has(old)) old.remove();
  }
  let next = parent.firstChild;
  for (const node of result) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === 'open' || old.getAttribute(name) === value) continue;
    if (name === 'style') old.style.cssText = node.style.cssText; // The page's policy forbids setting the attribute.
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of Object.keys({...old.handlers, ...node.handlers})) old[name] = node.handlers[name] ?? null;
  old.handlers = node.handlers;
  patchChildren(old, [...node.childNodes]);
  return old;
}
