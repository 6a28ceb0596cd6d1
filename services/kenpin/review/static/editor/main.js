/** The review editor: where its parts meet. */
import { t } from "/static/web/api.js";
import { find } from "/static/web/dom.js";
import { drawBrief, openBrief } from "./brief.js";
import { boxCommands, imageCommands, viewCommands } from "./commands.js";
import { Controls } from "./controls.js";
import { Desk } from "./desk.js";
import { Gestures } from "./gestures.js";
import { Labels } from "./labels.js";
import { Outbox } from "./outbox.js";
import { attend } from "./presence.js";
import { drawSaving } from "./saving.js";
import { Server } from "./server.js";
import { Shelf } from "./shelf.js";
import { Stage } from "./stage.js";

const root = find("#editor", HTMLElement);
const { person = "", project = "" } = root.dataset;

/** @type {import("./task.js").Task | undefined} */
let shown;

const desk = new Desk(new Outbox(new Server(person, deskChanged)), project, deskChanged);
const stage = new Stage(painted);
/** @type {Labels} */
const labels = new Labels(new Shelf(person, "digits"), () => {
  stage.element.focus();
  stage.repaint();
});
const gestures = new Gestures(stage, () => labels.active);
const resume = attend(desk);
const commands = {
  [t("The image")]: imageCommands(desk, stage, resume),
  [t("Boxes")]: boxCommands(stage, labels),
  [t("The view")]: viewCommands(stage),
};
const controls = new Controls(commands, gestures);

function deskChanged() {
  const task = desk.state === "working" ? desk.current : undefined;
  if (task !== shown) show(task);
  root.dataset.state = desk.state;
  drawSaving(desk);
  controls.draw();
}

/** @param {typeof shown} task */
function show(task) {
  gestures.abandon();
  find("#unusable", HTMLDialogElement).close();
  shown?.clock(false);
  shown?.photo?.shrink();
  shown = task;
  stage.show(task?.photo && { photo: task.photo, sheet: task.sheet });
  openBrief(task?.claim);
  if (!task) return;
  task.sheet.changed = () => {
    if (!gestures.isDragging) desk.saveDraft(task);
    stage.repaint();
  };
  task.clock(!document.hidden);
  labels.open(task);
}

function painted() {
  root.dataset.job = shown?.claim.job_id ?? "";
  drawBrief(shown, stage, labels.active);
  labels.draw();
  controls.draw();
}

document.addEventListener("visibilitychange", () => shown?.clock(!document.hidden));
stage.element.focus();
resume();
