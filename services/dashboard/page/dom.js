// Builds the page. Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node | string} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** @param {Element} element @param {Attributes} attributes @param {Child[]} children */
function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    element.setAttribute(key, String(value));
  }
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {Element} */ (document.getElementById(id));
}

/**
 * The keys whose values are true.
 * @param {Record<string, boolean>} flags
 */
export function classes(flags) {
  return Object.keys(flags)
    .filter((key) => flags[key])
    .join(" ");
}

/**
 * Gives `parent` these children, but keeps the nodes that it has where it can, so that an update
 * does not undo a selection or close a tooltip.
 * @param {Element} parent @param {Node[]} children
 */
export function show(parent, ...children) {
  const present = [...parent.childNodes];
  present.slice(children.length).forEach((old) => old.remove());
  children.forEach((child, i) => {
    const old = present[i];
    if (!old) {
      parent.append(child);
    } else if (
      old instanceof Element &&
      child instanceof Element &&
      old.tagName === child.tagName
    ) {
      for (const key of new Set([...old.getAttributeNames(), ...child.getAttributeNames()])) {
        const value = child.getAttribute(key);
        if (value === null) {
          old.removeAttribute(key);
        } else if (value !== old.getAttribute(key)) {
          old.setAttribute(key, value);
        }
      }
      show(old, ...child.childNodes);
    } else if (!old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
}
