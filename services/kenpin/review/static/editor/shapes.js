/** Keeping SVG elements in step with a description of them. What has not changed is not touched, nor repainted. */

/** @typedef {{tag: string, attributes: Record<string, string | number>, content: Shape[] | string}} Shape */

/** @type {WeakMap<Element, Shape>} */
const described = new WeakMap();

/** @param {string} tag @param {Shape["attributes"]} attributes @param {Shape["content"]} [content] @returns {Shape} */
export const shape = (tag, attributes, content = "") => ({ tag, attributes, content });

/**
 * Elements are reused by position, so the shapes of one list that share a tag must name the same attributes.
 * @param {Element} parent @param {Shape[]} shapes
 */
export function render(parent, shapes) {
  const elements = [...parent.children];
  for (const spare of elements.slice(shapes.length)) spare.remove();
  shapes.forEach((wanted, at) => {
    let element = elements[at];
    if (element?.tagName !== wanted.tag) {
      const old = element;
      element = document.createElementNS("http://www.w3.org/2000/svg", wanted.tag);
      if (old) old.replaceWith(element);
      else parent.append(element);
    }
    const before = described.get(element);
    for (const name in wanted.attributes) {
      if (before?.attributes[name] !== wanted.attributes[name])
        element.setAttribute(name, `${wanted.attributes[name]}`);
    }
    if (typeof wanted.content !== "string") render(element, wanted.content);
    else if (wanted.content !== (before?.content ?? "")) element.textContent = wanted.content;
    described.set(element, wanted);
  });
}
