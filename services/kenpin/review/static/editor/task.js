/** One claimed review: its photo, its boxes, its lease and the time spent on it. */
import { Photo } from "./photo.js";
import { Sheet } from "./sheet.js";

/** @import {Box} from "./geometry.js" */
/** @import {Mark} from "./sheet.js" */
/** @typedef {{label: string, box: Box, confidence?: number | null, doubtful?: boolean}} Found */

/**
 * @typedef {object} Claim As the API gives it.
 * @property {string} id
 * @property {string} job_id
 * @property {string} lease
 * @property {number} lease_seconds
 * @property {string} project
 * @property {"review" | "audit" | "blind"} kind
 * @property {string[]} reasons
 * @property {string} image_url
 * @property {number} width
 * @property {number} height
 * @property {string | null} reference
 * @property {string | null} source
 * @property {Found[]} proposals
 * @property {Found[]} near_misses
 * @property {Record<string, number> | null} expected_counts
 * @property {string[]} labels
 * @property {string} guidelines
 * @property {{objects: Found[] | null} | null} answer
 */

/** @typedef {{id: string, name: string, lease?: string, marks: Mark[], seconds: number, at: number}} Draft */

/**
 * In the order in which Tab visits them: doubtful boxes, near misses, the rest.
 * @param {Claim} claim @returns {Mark[]}
 */
function proposedMarks({ proposals, near_misses }) {
  const as =
    (/** @type {Mark["kind"]} */ kind) =>
    (/** @type {Found} */ { label, box, confidence }) => ({ label, box, confidence, kind });
  const marks = [
    ...proposals
      .filter(({ doubtful }) => doubtful)
      .reverse()
      .map(as("doubtful")),
    ...near_misses.map(as("ghost")),
    ...proposals.filter(({ doubtful }) => !doubtful).map(as("sure")),
  ];
  return marks.map((mark, id) => ({ ...mark, id }));
}

/**
 * An answer that was taken back, beside the near misses that it left.
 * @param {Found[]} answer @param {Mark[]} proposed @returns {Mark[]}
 */
function answeredMarks(answer, proposed) {
  const taken = new Set(answer.map(({ box }) => box.join()));
  const ghosts = proposed.filter(({ kind, box }) => kind === "ghost" && !taken.has(box.join()));
  return [
    ...ghosts,
    ...answer.map(({ label, box }, at) => ({
      id: proposed.length + at,
      label,
      box,
      kind: /** @type {const} */ ("sure"),
    })),
  ];
}

export class Task {
  /** @type {Photo | undefined} */ photo;
  /** The last try to load the photo failed. */
  isUnloaded = false;
  renewAt = 0;
  #isLoading = false;
  #seconds;
  /** @type {number | undefined} */ #since;

  /** @param {Claim} claim @param {Draft} [draft] */
  constructor(claim, draft) {
    const [proposed, answer] = [proposedMarks(claim), claim.answer?.objects];
    this.claim = claim;
    this.id = claim.id;
    this.name = claim.reference ?? claim.job_id;
    this.sheet = new Sheet(proposed, draft?.marks ?? (answer ? answeredMarks(answer, proposed) : undefined));
    this.#seconds = draft?.seconds ?? 0;
    this.leasedFor(claim.lease_seconds);
  }

  get seconds() {
    return this.#seconds + (this.#since === undefined ? 0 : (performance.now() - this.#since) / 1000);
  }

  /** @returns {Draft} */
  get draft() {
    const { id, name, claim, sheet, seconds } = this;
    return { id, name, lease: claim.lease, marks: sheet.marks, seconds, at: Date.now() };
  }

  /** @param {number} seconds */
  leasedFor(seconds) {
    this.renewAt = Date.now() + (seconds * 1000) / 3;
  }

  /** Time counts only while the photo is on screen. @param {boolean} isOnScreen */
  clock(isOnScreen) {
    this.#seconds = this.seconds;
    this.#since = isOnScreen ? performance.now() : undefined;
  }

  /** @param {() => void} settled */
  async load(settled) {
    if (this.photo || this.#isLoading) return;
    this.#isLoading = true;
    this.photo = await Photo.load(this.claim.image_url, this.claim).catch(() => undefined);
    this.isUnloaded = !this.photo;
    this.#isLoading = false;
    settled();
  }
}
