/** Ties the commands to keys and buttons, and lists them for the reviewer. */
import { find, make } from "/static/web/dom.js";

/** @import {Command, Commands} from "./commands.js" */
/** @import {Gestures} from "./gestures.js" */

/** @type {Record<string, string>} */
const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const isApple = /Mac|iP/.test(navigator.platform);

/**
 * A key press as commands name it: by what it types, then by where it is, for layouts without Latin letters.
 * @param {KeyboardEvent} event
 */
function namesOf(event) {
  const typed = KEY_NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const isSymbol = /^[^A-Z←→↑↓]$/.test(typed); // Shift is only how it is typed.
  const held = [
    event.ctrlKey || event.metaKey ? "Ctrl+" : "",
    event.altKey ? "Alt+" : "",
    event.shiftKey && !isSymbol ? "Shift+" : "",
  ];
  const place = /^[!-~]$/.test(typed) ? undefined : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  return [typed, ...(place ? [place] : [])].map((key) => held.join("") + key);
}

/** @param {Command} command */
const keysOf = ({ shownAs, keys }) => (shownAs ?? keys).map((key) => (isApple ? key.replace("Ctrl+", "⌘") : key));

export class Controls {
  /** @type {HTMLButtonElement[]} */ #buttons = [...document.querySelectorAll("button")].filter(
    (b) => b.dataset.command,
  );

  /** @param {Record<string, Commands>} groups By their headings. @param {Gestures} gestures */
  constructor(groups, gestures) {
    /** @type {Commands} */
    this.commands = Object.assign({}, ...Object.values(groups));
    this.gestures = gestures;
    this.stage = gestures.stage.element;
    for (const button of this.#buttons) {
      const command = this.#commandOf(button);
      if (command.title) button.title = `${command.title} (${keysOf(command)[0]})`;
      if (button.closest(".tools") && !button.querySelector("span")) button.ariaLabel = command.title;
      button.addEventListener("click", () => command.when() && !gestures.isDragging && command.run(""));
    }
    document.addEventListener("keydown", (event) => this.#press(event));
    // Were the focus left on what was clicked, Space would press that again.
    document.addEventListener("click", (event) => {
      if (event.detail && !document.activeElement?.matches("input, select, dialog *")) this.stage.focus();
    });
    for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = () => this.stage.focus();
    find("#help .sheet", HTMLElement).prepend(...Object.entries(groups).map(([title, group]) => listing(title, group)));
  }

  draw() {
    for (const button of this.#buttons) button.disabled = !this.#commandOf(button).when();
  }

  /** @param {HTMLButtonElement} button */
  #commandOf(button) {
    return this.commands[button.dataset.command ?? ""];
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const names = namesOf(event);
    if (event.defaultPrevented || event.isComposing || target.closest("dialog")) return;
    if (target !== this.stage && target !== document.body) {
      if (names[0] === "Escape") return this.stage.focus();
      if (target.matches("input, select") || ["Tab", "Shift+Tab", "Space", "Enter"].includes(names[0])) return;
    }
    if (this.gestures.isDragging) {
      if (names[0] === "Escape") this.gestures.abandon();
      return event.preventDefault();
    }
    for (const name of names) {
      const bound = Object.values(this.commands).filter(({ keys }) => keys.includes(name));
      if (!bound.length) continue;
      // Tab on a photo without boxes would wander to a button, and the next Space would press it.
      if (this.gestures.stage.sheet || !name.endsWith("Tab")) event.preventDefault();
      const command = bound.find(({ when }) => when());
      return command && (command.repeats || !event.repeat) ? command.run(name) : undefined;
    }
  }
}

/** @param {string} title @param {Commands} group */
function listing(title, group) {
  const rows = Object.values(group)
    .filter((command) => command.title)
    .flatMap((command) => [
      make("dt", {}, command.title),
      make("dd", {}, ...keysOf(command).map((key) => make("kbd", {}, key))),
    ]);
  return make("section", {}, make("h3", {}, title), make("dl", {}, ...rows));
}
