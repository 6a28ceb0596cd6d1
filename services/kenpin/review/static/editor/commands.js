/** Everything that a reviewer can do. The keys, the buttons and the list of keys all come from here. */
import { t } from "/static/web/api.js";
import { find } from "/static/web/dom.js";
import { between, moved, resized } from "./geometry.js";

/** @import {Desk} from "./desk.js" */
/** @import {Labels} from "./labels.js" */
/** @import {Mark, Sheet} from "./sheet.js" */
/** @import {Stage} from "./stage.js" */
/** @import {Task} from "./task.js" */

/**
 * @typedef {object} Command
 * @property {string} title
 * @property {string[]} keys
 * @property {string[]} [shownAs] The keys, in short.
 * @property {() => unknown} when Whether it can run now.
 * @property {(key: string) => void} run
 * @property {boolean} [repeats] Holding the key runs it again.
 */
/** @typedef {Record<string, Command>} Commands */

/** @type {Record<string, [number, number]>} */
const ARROWS = { "←": [-1, 0], "→": [1, 0], "↑": [0, -1], "↓": [0, 1] };
const LEAST_LOOK_MS = 400;
const NEW_BOX = 96; // pixels of the stage
const PAN_STEP = 80;
const ZOOM_STEP = 1.5;

/** @param {...string} held */
const arrows = (...held) => held.flatMap((modifiers) => Object.keys(ARROWS).map((arrow) => modifiers + arrow));

/** @param {Desk} desk @param {Stage} stage @param {() => void} resume @returns {Commands} */
export function imageCommands(desk, stage, resume) {
  const shown = () => stage.sheet;
  const always = () => true;
  let lastTry = -Infinity;

  /**
   * A press that follows too soon on the photo, or on another press, was meant for the image before.
   * @param {(task: Task) => void} action
   */
  const deliberate = (action) => () => {
    const [now, since] = [performance.now(), Math.max(lastTry, desk.state === "unloaded" ? 0 : stage.paintedAt)];
    lastTry = now;
    if (desk.current && now - since >= LEAST_LOOK_MS) action(desk.current);
  };
  /** @param {Task} task */
  const askWhy = (task) => {
    const [dialog, form] = [find("#unusable", HTMLDialogElement), find("#unusable form", HTMLFormElement)];
    form.reset();
    form.onsubmit = () =>
      desk.submit(task, { unusable: true, note: find("input", HTMLInputElement, form).value || null });
    form.onreset = () => dialog.close();
    dialog.showModal();
  };
  return {
    submit: {
      title: t("Submit, and go to the next image"),
      keys: ["Space", "Ctrl+Enter"],
      when: shown,
      run: deliberate((task) => desk.submit(task)),
    },
    skip: {
      title: t("Skip: leave it to someone else"),
      keys: ["S"],
      when: () => shown() || desk.state === "unloaded",
      run: deliberate((task) => desk.skip(task)),
    },
    unusable: { title: t("The image is unusable"), keys: ["U"], when: shown, run: deliberate(askWhy) },
    takeBack: {
      title: t("Undo the last submission"),
      keys: ["B"],
      when: () => desk.canTakeBack,
      run: () => desk.takeBack(),
    },
    resume: { title: "", keys: ["Space", "Enter"], when: () => desk.state === "paused", run: resume },
    menu: {
      title: t("Go to the menu and the buttons"),
      keys: ["M"],
      when: always,
      run: () => find("#menu-button", HTMLElement).focus(),
    },
    help: {
      title: t("List the keys"),
      keys: ["?"],
      when: always,
      run: () => find("#help", HTMLDialogElement).showModal(),
    },
  };
}

/** @param {Stage} stage @param {Labels} labels @returns {Commands} */
export function boxCommands(stage, labels) {
  const { view } = stage;
  const shown = () => stage.sheet;
  const selected = () => stage.sheet?.selected;
  const sheet = () => /** @type {Sheet} */ (stage.sheet);
  const adoptable = () => {
    const mark = selected() ?? stage.sheet?.marks.find(({ kind }) => kind === "ghost");
    return mark?.kind === "sure" ? undefined : mark;
  };

  /** Do something, and keep the selected box in sight. @param {(key: string) => void} action */
  const following = (action) => (/** @type {string} */ key) => {
    action(key);
    const mark = selected();
    if (mark) view.reveal(mark.box);
  };
  const add = () => {
    const [{ x, y }, half] = [view.toPhoto(view.middle), NEW_BOX / 2 / view.scale];
    sheet().add(labels.active, between({ x: x - half, y: y - half }, { x: x + half, y: y + half }, view.photo));
  };
  const adopt = () => {
    sheet().select(adoptable());
    sheet().edit({});
  };
  /** One pixel of the screen, and never less than one of the photo. @param {string} key */
  const nudge = (key) => {
    const [mark, [x, y]] = [selected(), ARROWS[key.slice(-1)]];
    if (!mark) return;
    const step = Math.max(1, Math.round(1 / view.scale)) * (key.includes("Alt") ? 10 : 1);
    const by = { x: x * step, y: y * step };
    const box = key.includes("Shift")
      ? resized(mark.box, { x: x ? 1 : 0, y: y ? 1 : 0 }, by, view.photo)
      : moved(mark.box, by, view.photo);
    sheet().edit({ box }, "nudge");
  };
  const nudging = { when: selected, run: following(nudge), repeats: true };
  const hasMarks = () => stage.sheet?.marks.length;
  /** @param {Mark["kind"]} kind @returns {Command} */
  const nextOf = (kind) => ({
    title: "",
    keys: [],
    when: () => stage.sheet?.marks.some((mark) => mark.kind === kind),
    run: following(() => sheet().step(1, kind)),
  });
  return {
    nextDoubtful: nextOf("doubtful"),
    nextGhost: nextOf("ghost"),
    next: {
      title: t("Next box, doubtful ones first"),
      keys: ["Tab"],
      when: hasMarks,
      run: following(() => sheet().step(1)),
      repeats: true,
    },
    previous: {
      title: t("Previous box"),
      keys: ["Shift+Tab"],
      when: hasMarks,
      run: following(() => sheet().step(-1)),
      repeats: true,
    },
    adopt: {
      title: t("Adopt a near miss, or confirm a doubtful box"),
      keys: ["A"],
      when: adoptable,
      run: following(adopt),
    },
    add: { title: t("New box"), keys: ["N"], when: shown, run: add },
    remove: { title: t("Delete the box"), keys: ["Delete", "Backspace"], when: selected, run: () => sheet().remove() },
    move: { title: t("Move"), keys: arrows(""), ...nudging },
    resize: { title: t("Resize"), keys: arrows("Shift+"), shownAs: ["Shift+←→↑↓"], ...nudging },
    leap: {
      title: t("Move or resize ten times as far"),
      keys: arrows("Alt+", "Alt+Shift+"),
      shownAs: ["Alt"],
      ...nudging,
    },
    label: {
      title: t("Label the box"),
      keys: [..."123456789"],
      shownAs: ["1–9"],
      when: shown,
      run: (key) => labels.choose(labels.digits[Number(key) - 1]),
    },
    search: { title: t("Search the labels"), keys: ["L", "/"], when: shown, run: () => labels.search.focus() },
    deselect: { title: t("Select nothing"), keys: ["Escape"], when: selected, run: () => sheet().select(undefined) },
    undo: {
      title: t("Undo"),
      keys: ["Ctrl+Z"],
      when: () => stage.sheet?.canUndo,
      run: following(() => sheet().undo()),
      repeats: true,
    },
    redo: {
      title: t("Redo"),
      keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
      when: () => stage.sheet?.canRedo,
      run: following(() => sheet().redo()),
      repeats: true,
    },
  };
}

/** @param {Stage} stage @returns {Commands} */
export function viewCommands(stage) {
  const { view } = stage;
  const when = () => stage.sheet;
  const inspect = () => {
    const [mark, before] = [stage.sheet?.selected, [view.scale, view.x, view.y].join()];
    if (mark) view.zoomTo(mark.box);
    if ([view.scale, view.x, view.y].join() === before) view.fit();
  };
  /** @param {string} key */
  const pan = (key) => view.pan({ x: -ARROWS[key][0] * PAN_STEP, y: -ARROWS[key][1] * PAN_STEP });
  const hide = () => {
    stage.hidesBoxes = !stage.hidesBoxes;
    stage.repaint();
  };
  return {
    zoomIn: {
      title: t("Zoom in"),
      keys: ["+", "="],
      shownAs: ["+"],
      when,
      run: () => view.zoom(ZOOM_STEP),
      repeats: true,
    },
    zoomOut: { title: t("Zoom out"), keys: ["-"], when, run: () => view.zoom(1 / ZOOM_STEP), repeats: true },
    inspect: { title: t("Zoom to the box, and back"), keys: ["Z"], when, run: inspect },
    fit: { title: t("Show the whole photo"), keys: ["0", "F"], when, run: () => view.fit() },
    pan: {
      title: t("Pan, while no box is selected"),
      keys: arrows(""),
      when: () => when() && !stage.sheet?.selected,
      run: pan,
      repeats: true,
    },
    hide: { title: t("Hide or show the boxes"), keys: ["H"], when, run: hide },
  };
}
