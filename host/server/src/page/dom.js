// Builds elements. Strings only ever become text nodes and attribute values.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * Makes these the children, and leaves alone those that are there already: one that is moved loses the focus.
 * @param {Element} parent
 * @param {Element[]} children in an order that does not change
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Replaces the children only if they differ, so that a selection of text stays.
 * @param {Element} parent
 * @param {(Node | string)[]} children
 */
export function fill(parent, ...children) {
  const fresh = /** @type {Element} */ (parent.cloneNode());
  fresh.append(...children);
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}

/**
 * Gives an element one tab stop, from which the arrows move over its items, Space or Enter chooses one, and
 * Escape chooses none.
 * @param {HTMLElement} frame
 * @param {{move: (across: number, down: number) => void, choose: () => void, clear: () => void}} keys
 * @param {AbortSignal} signal
 */
export function navigate(frame, { move, choose, clear }, signal) {
  /** @type {Record<string, (() => void) | undefined>} */
  const deeds = {
    ArrowLeft: () => move(-1, 0),
    ArrowRight: () => move(1, 0),
    ArrowUp: () => move(0, -1),
    ArrowDown: () => move(0, 1),
    " ": choose,
    Enter: choose,
    Escape: clear,
  };
  /** @param {KeyboardEvent} event */
  const press = (event) => {
    const deed = deeds[event.key];
    if (!deed || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    deed();
  };
  frame.addEventListener("keydown", press, { signal });
}
