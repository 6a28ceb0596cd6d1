/** Draws the boxes of the chosen revision. */
import { showBoxes, swatch } from "/static/web/boxes.js";
import { find } from "/static/web/dom.js";

/** @type {{width: number, height: number, detections: import("/static/web/boxes.js").Detection[]}[]} */
const results = JSON.parse(find("#results", HTMLScriptElement).text);

function draw() {
  const result = results[Number(find("[name=revision]:checked", HTMLInputElement).value) - 1];
  showBoxes(find(".photo", HTMLElement), result.detections, result);
}

for (const name of document.querySelectorAll("[data-label]")) name.prepend(swatch(name.getAttribute("data-label") ?? ""));
if (results.length) {
  find(".job-view", HTMLElement).addEventListener("change", draw);
  draw();
}
