/** Scores a stored evaluation again as its slider moves. */
import { t } from "/static/web/api.js";
import { find, make } from "/static/web/dom.js";

const slider = find("#slider", HTMLInputElement);
const scores = find("#scores", HTMLElement);
let wanted = slider.defaultValue;
let busy = false;

/** @param {string} confidence */
async function partAt(confidence) {
  const response = await fetch(`${location.pathname}/scores?confidence=${confidence}`).catch(() => null);
  if (response?.redirected) location.reload(); // The sign-in has run out.
  if (!response?.ok) return [make("p", { className: "notice bad", role: "alert" }, t("The server cannot be reached."))];
  return new DOMParser().parseFromString(await response.text(), "text/html").body.childNodes;
}

/**
 * One request at a time, and then the newest wish, so that a fast hand piles nothing up.
 * @param {string} confidence
 */
async function show(confidence) {
  find("output", HTMLOutputElement).textContent = wanted = confidence;
  if (busy) return;
  busy = true;
  scores.replaceChildren(...(await partAt(confidence).finally(() => (busy = false))));
  if (wanted !== confidence) show(wanted);
}

slider.addEventListener("input", () => show(slider.value));
slider.form?.addEventListener("reset", () => show(slider.defaultValue));
