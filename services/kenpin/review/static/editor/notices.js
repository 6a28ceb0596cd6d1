/** Messages over the photo. They stay until their cause is gone or the reviewer dismisses them. */
import { t } from "/static/web/api.js";
import { find, make } from "/static/web/dom.js";

/** @type {Map<string, HTMLElement>} */
const shown = new Map();

/**
 * @param {string} topic A later notice on the same topic replaces this one.
 * @param {"warn" | "bad"} tone
 * @param {string} text
 * @param {...HTMLElement} actions
 */
export function notify(topic, tone, text, ...actions) {
  if (shown.get(topic)?.firstChild?.textContent === text) return;
  withdraw(topic);
  const notice = make("div", { className: `notice ${tone}` }, make("span", {}, text), ...actions);
  shown.set(topic, notice);
  find("#notices", HTMLElement).append(notice);
}

/** @param {string} topic */
export function withdraw(topic) {
  shown.get(topic)?.remove();
  shown.delete(topic);
}

/** @param {string} topic @param {() => void} [dismissed] */
export function dismissal(topic, dismissed) {
  const onclick = () => {
    withdraw(topic);
    dismissed?.();
  };
  return make("button", { type: "button", className: "small", onclick }, t("Dismiss"));
}
