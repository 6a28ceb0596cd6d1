/** The words around the photo: why it is here, what to check, and what the keys would do now. */
import { t } from "/static/web/api.js";
import { find, make } from "/static/web/dom.js";

/** @import {Mark} from "./sheet.js" */
/** @import {Stage} from "./stage.js" */
/** @import {Claim, Task} from "./task.js" */

/** @type {Record<string, string>} */
const REASONS = {
  low_confidence: t("The model is unsure of some boxes."),
  doubt: t("The model is unsure of the image as a whole."),
  count_mismatch: t("A count differs from the one expected."),
  capped: t("The model reached its limit of boxes. Some may be missing."),
  empty: t("The model found nothing."),
  audit: t("A random spot check. Look at every box, and for anything missed."),
  blind: t("An independent opinion. Draw every object yourself."),
};

/**
 * Change the page only if the text is new, since screen readers read out each change.
 * @param {string} selector @param {string} text
 */
function write(selector, text) {
  const element = find(selector, HTMLElement);
  if (element.textContent !== text) element.textContent = text;
}

/** @param {Claim | undefined} claim */
export function openBrief(claim) {
  write("#about", claim ? [claim.project, claim.reference, claim.source].filter(Boolean).join(" · ") : "");
  if (!claim) return;
  const reasons = claim.kind === "review" ? claim.reasons : [claim.kind];
  find("#reasons", HTMLElement).replaceChildren(...reasons.map((reason) => make("li", {}, REASONS[reason] ?? reason)));
  find("#guidelines", HTMLElement).hidden = !claim.guidelines;
  write("#guidelines p", claim.guidelines);
}

/** @param {Task | undefined} task @param {Stage} stage @param {string} activeLabel */
export function drawBrief(task, stage, activeLabel) {
  const sheet = task?.sheet;
  const count = sheet?.objects.length ?? 0;
  const verdict = sheet?.isEdited ? t("Submit") : sheet && !count ? t("Nothing here") : t("Accept");
  write("#verdict", verdict);
  write("#total", t("Boxes: {count}", { count }));
  write("#zoom", sheet ? `${Math.round(stage.view.scale * 100)}%` : "");
  write(
    "#hint",
    !sheet ? "" : stage.hidesBoxes ? t("The boxes are hidden. H shows them.") : hint(sheet.selected, activeLabel),
  );
  find("[data-command=hide]", HTMLElement).ariaPressed = String(stage.hidesBoxes);
  const countOf = (/** @type {Mark["kind"]} */ kind) => sheet?.marks.filter((mark) => mark.kind === kind).length;
  write("[data-command=nextDoubtful]", `? ${t("Doubtful: {count}", { count: countOf("doubtful") })}`);
  write("[data-command=nextGhost]", `+ ${t("Near misses: {count}", { count: countOf("ghost") })}`);
}

/** @param {Mark | undefined} mark @param {string} label */
function hint(mark, label) {
  if (!mark) return t("Drag to draw “{label}”. Tab steps through the boxes.", { label });
  const [x1, y1, x2, y2] = mark.box;
  const values = { label: mark.label, score: mark.confidence?.toFixed(2) ?? "" };
  if (mark.kind === "ghost") return t("Near miss: {label} {score}. It counts only if you adopt it with A.", values);
  if (mark.kind === "doubtful") return t("Doubtful: {label} {score}. It counts unless you delete it.", values);
  return `${mark.label} ${values.score} · ${Math.round(x2 - x1)} × ${Math.round(y2 - y1)} px`;
}
