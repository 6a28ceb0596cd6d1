/** The list of labels: digits, search, and live counts beside the expected ones. */
import { t } from "/static/web/api.js";
import { dealColours, swatch } from "/static/web/boxes.js";
import { find, make } from "/static/web/dom.js";

/** @import {Shelf} from "./shelf.js" */
/** @import {Task} from "./task.js" */

const DIGITS = 9;
const ROWS_SHOWN = 100;
const KANA_OFFSET = 0x60;

/** Without case, character width, or the difference between katakana and hiragana. @param {string} text */
function fold(text) {
  const plain = text.normalize("NFKC").toLowerCase().trim();
  return plain.replace(/[ァ-ヶ]/g, (kana) => String.fromCharCode(kana.charCodeAt(0) - KANA_OFFSET));
}

/** The whole name first, then names that start so, then the rest. @param {string[]} labels @param {string} query */
function matching(labels, query) {
  const wanted = fold(query);
  const rank = (/** @type {string} */ label) => (fold(label) === wanted ? 0 : fold(label).startsWith(wanted) ? 1 : 2);
  return labels.filter((label) => fold(label).includes(wanted)).sort((a, b) => rank(a) - rank(b));
}

/**
 * Give digits to the wanted labels. A label keeps its digit until the digits run out, so hands can learn them.
 * @param {string[]} digits @param {string[]} wanted
 */
function seat(digits, wanted) {
  const seated = [...digits];
  for (const label of wanted) {
    if (seated.includes(label)) continue;
    const spare = seated.filter((other) => !wanted.includes(other)).at(-1);
    if (seated.length < DIGITS) seated.push(label);
    else if (spare !== undefined) seated[seated.indexOf(spare)] = label;
  }
  return seated;
}

export class Labels {
  search = find("#search", HTMLInputElement);
  /** The label of the next new box. */
  active = "";
  /** @type {string[]} */ digits = [];
  /** @type {string[]} */ #all = [];
  /** @type {string[]} */ #listed = [];
  /** @type {Task | undefined} */ #task;
  /** Listed first, in an order that holds while the image is open. @type {string[]} */ #first = [];
  #list = find("#labels", HTMLElement);
  #cursor = 0;
  #drawn = "";

  /** @param {Shelf<string[]>} shelf Each project's digits. @param {() => void} done The search is over. */
  constructor(shelf, done) {
    this.shelf = shelf;
    this.done = done;
    this.search.addEventListener("input", () => this.#moveCursor(0));
    this.search.addEventListener("keydown", (event) => this.#searchKey(event));
  }

  /** @param {Task} task */
  open(task) {
    const { claim, sheet } = task;
    const commonest = [...sheet.counts].sort((a, b) => b[1] - a[1]).map(([label]) => label);
    const concerned = [...Object.keys(claim.expected_counts ?? {}), ...commonest, ...sheet.marks.map((m) => m.label)];
    this.#task = task;
    this.#all = [...new Set([...claim.labels, ...sheet.marks.map(({ label }) => label)])];
    this.digits = (this.shelf.get(claim.project) ?? []).filter((label) => this.#all.includes(label));
    if (this.#all.length <= DIGITS) this.digits = this.#all;
    this.#seat(concerned.filter((label) => this.#all.includes(label)));
    this.#first = this.#all.length > DIGITS ? [...Object.keys(claim.expected_counts ?? {}), ...commonest] : [];
    this.active = [...commonest, this.active, ...this.digits, ...this.#all].find((l) => this.#all.includes(l)) ?? "";
    this.search.value = "";
    this.#list.scrollTop = 0;
  }

  /** Label the selected box, and the next new one. @param {string | undefined} label */
  choose(label) {
    const sheet = this.#task?.sheet;
    if (!sheet || label === undefined || !this.#all.includes(label)) return;
    this.active = label;
    this.search.value = "";
    this.#seat([label, ...sheet.counts.keys()]);
    sheet.edit({ label });
    this.done();
  }

  draw() {
    if (!this.#task) return;
    const { claim, sheet } = this.#task;
    const [counts, query] = [sheet.counts, this.search.value];
    const expected = new Map(Object.entries(claim.expected_counts ?? {}));
    const ordered = [...new Set([...this.#first, ...this.digits, ...expected.keys(), ...counts.keys(), ...this.#all])];
    this.#listed = (query ? matching(ordered, query) : ordered).slice(0, ROWS_SHOWN);
    const current = query ? this.#listed[this.#cursor] : (sheet.selected?.label ?? this.active);
    const drawn = JSON.stringify([this.#listed, this.digits, current, [...counts], [...expected]]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const rows = this.#listed.map((label) =>
      this.#row(label, label === current, counts.get(label), expected.get(label)),
    );
    this.#list.replaceChildren(...(rows.length ? rows : [make("li", { className: "muted" }, t("No label matches."))]));
  }

  /** @param {string} label @param {boolean} isCurrent @param {number} count @param {number} [expected] */
  #row(label, isCurrent, count = 0, expected) {
    const row = make(
      "li",
      { role: "option", ariaSelected: String(isCurrent), title: label, onclick: () => this.choose(label) },
      make("kbd", {}, String(this.digits.indexOf(label) + 1 || "")),
      swatch(label),
      make("span", { className: "name" }, label),
    );
    if (isCurrent) row.id = "current-label";
    if (expected !== undefined) {
      const [tone, sign] = count === expected ? ["good", "✓"] : ["warn", "≠"];
      row.append(make("span", { className: `badge ${tone}` }, `${t("expected {count}", { count: expected })} ${sign}`));
    }
    if (count || expected !== undefined) row.append(make("b", {}, String(count)));
    return row;
  }

  /** @param {string[]} wanted */
  #seat(wanted) {
    this.digits = seat(this.digits, [...new Set(wanted)]);
    dealColours(this.digits);
    if (this.#task) this.shelf.put(this.#task.claim.project, this.digits);
  }

  /** @param {number} to */
  #moveCursor(to) {
    this.#cursor = Math.max(0, Math.min(to, this.#listed.length - 1));
    this.draw();
    document.getElementById("current-label")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  #searchKey(event) {
    // The Enter that ends a conversion belongs to the input method. Safari marks it only by this code.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.key === "ArrowDown") this.#moveCursor(this.#cursor + 1);
    else if (event.key === "ArrowUp") this.#moveCursor(this.#cursor - 1);
    else if (event.key === "Enter" && this.search.value) this.choose(this.#listed[this.#cursor]);
    else if (event.key === "Escape" || event.key === "Enter") {
      this.search.value = "";
      this.done();
    } else return;
    event.preventDefault();
  }
}
