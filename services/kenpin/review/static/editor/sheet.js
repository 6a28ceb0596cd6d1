/** The boxes of one review: what they are, which is selected, and how to take a change back. */

/** @import {Box} from "./geometry.js" */

/**
 * A `ghost` is a near miss, and no part of the answer until it is adopted. A box that a person touched is `sure`.
 * @typedef {Readonly<{
 *   id: number, label: string, box: Box, kind: "sure" | "doubtful" | "ghost", confidence?: number | null
 * }>} Mark
 */

const STEPS_KEPT = 200;

export class Sheet {
  /** @type {Mark[][]} */ #past = [];
  /** @type {Mark[][]} */ #future = [];
  /** @type {number | undefined} */ #selectedId;
  /** @type {unknown} */ #gesture;
  #gap = 0;
  /** Called after any change, of the selection too. */
  changed = () => {};

  /** @param {Mark[]} proposed @param {Mark[]} [draft] */
  constructor(proposed, draft) {
    this.proposed = proposed;
    this.marks = draft ?? proposed;
    if (draft) this.#past.push(proposed);
  }

  get selected() {
    return this.marks.find(({ id }) => id === this.#selectedId);
  }

  get isEdited() {
    return this.marks !== this.proposed;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  get objects() {
    return this.marks.filter(({ kind }) => kind !== "ghost").map(({ label, box }) => ({ label, box }));
  }

  get counts() {
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const { label } of this.objects) counts.set(label, (counts.get(label) ?? 0) + 1);
    return counts;
  }

  /** @param {Mark | undefined} mark */
  select(mark) {
    this.#selectedId = mark?.id;
    this.#gap = 0;
    this.#gesture = undefined;
    this.changed();
  }

  /**
   * Select the next or the previous mark, round and round. After a deletion it goes on from the gap.
   * @param {1 | -1} direction @param {Mark["kind"]} [kind] Pass over the other kinds.
   */
  step(direction, kind) {
    const at = this.marks.findIndex(({ id }) => id === this.#selectedId);
    const split = at < 0 ? this.#gap : at + Number(direction > 0);
    const round = [...this.marks.slice(split), ...this.marks.slice(0, split)];
    this.select(round.filter((mark) => !kind || mark.kind === kind).at(direction > 0 ? 0 : -1));
  }

  /** @param {string} label @param {Box} box @param {unknown} [gesture] */
  add(label, box, gesture) {
    this.#selectedId = this.marks.reduce((most, { id }) => Math.max(most, id), this.proposed.length) + 1;
    this.#commit([...this.marks, { id: this.#selectedId, label, box, kind: "sure" }], gesture);
  }

  /**
   * Change the selected mark, which adopts a ghost. Changes in a row with the same `gesture` are undone as one.
   * @param {{label?: string, box?: Box}} change @param {unknown} [gesture]
   */
  edit(change, gesture) {
    const old = this.selected;
    if (!old) return;
    /** @type {Mark} */
    const edited = { id: old.id, label: old.label, box: old.box, ...change, kind: "sure" };
    const marks = this.marks.map((mark) => (mark === old ? edited : mark));
    this.#commit(marks, gesture);
  }

  remove() {
    const old = this.selected;
    if (!old) return;
    this.#gap = this.marks.indexOf(old);
    this.#commit(this.marks.filter((mark) => mark !== old));
  }

  undo() {
    this.#travel(this.#past, this.#future);
  }

  redo() {
    this.#travel(this.#future, this.#past);
  }

  /** Forget what a gesture has done so far. @param {unknown} gesture */
  abandon(gesture) {
    if (this.#gesture === gesture) this.#travel(this.#past, []);
  }

  /** @param {Mark[]} marks @param {unknown} [gesture] */
  #commit(marks, gesture) {
    if (gesture === undefined || gesture !== this.#gesture) this.#past = [...this.#past.slice(-STEPS_KEPT), this.marks];
    this.#gesture = gesture;
    this.#future = [];
    this.marks = marks;
    this.changed();
  }

  /** @param {Mark[][]} from @param {Mark[][]} to */
  #travel(from, to) {
    const marks = from.pop();
    if (!marks) return;
    to.push(this.marks);
    const before = new Set(this.marks);
    this.marks = marks;
    this.select(marks.find((mark) => !before.has(mark)));
  }
}
