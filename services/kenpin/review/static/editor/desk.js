/** The reviews in hand: claiming ahead, keeping leases and drafts, and passing answers to the outbox. */
import { t } from "/static/web/api.js";
import { dismissal, notify, withdraw } from "./notices.js";
import { isRefusal } from "./server.js";
import { Shelf } from "./shelf.js";
import { Task } from "./task.js";

/** @import {Outbox} from "./outbox.js" */
/** @import {Claim, Draft} from "./task.js" */

const IN_HAND = 3; // the one on screen, and two that are ready behind it
const DRAFTS_LAST_MS = 14 * 24 * 3600 * 1000;

export class Desk {
  /** How many answers the server has stored since the page opened. */
  done = 0;
  /** @type {Task[]} */ #hand = [];
  #isPaused = true;
  #isDry = false;
  #isClaiming = false;
  #isTakingBack = false;
  #mayHaveDrafts = true;

  /** @param {Outbox} outbox @param {string} project Empty for all. @param {() => void} changed */
  constructor(outbox, project, changed) {
    this.outbox = outbox;
    this.server = outbox.server;
    this.project = project;
    this.changed = changed;
    /** @type {Shelf<Draft>} */
    this.drafts = new Shelf(this.server.person, "drafts");
    /** @type {Shelf<string>} */
    this.latest = new Shelf(this.server.person, "latest");
    outbox.settled = (id, stored) => {
      if (stored) this.drafts.remove(id);
      else this.#mayHaveDrafts = true;
      if (!stored && this.latest.get("submitted") === id) this.latest.remove("submitted");
      this.done += Number(stored);
      changed();
    };
  }

  get current() {
    return this.#hand.at(0);
  }

  get state() {
    if (this.#isPaused) return "paused";
    if (this.#isTakingBack) return "loading";
    if (!this.current) return this.#isDry ? "empty" : "loading";
    return this.current.photo ? "working" : this.current.isUnloaded ? "unloaded" : "loading";
  }

  get canTakeBack() {
    return !this.#isPaused && !this.#isTakingBack && this.latest.get("submitted") !== undefined;
  }

  start() {
    [this.#isPaused, this.#isDry, this.#mayHaveDrafts] = [false, false, true];
    this.changed();
    this.tend();
  }

  /** Give back what is untouched. An edited review stays ours until its lease runs out, so a reload finds it. */
  pause() {
    for (const task of this.#hand.splice(0)) if (!task.sheet.isEdited) this.server.release(task.claim);
    this.#isPaused = true;
    this.changed();
  }

  /** Do whatever is due or has failed before. */
  tend() {
    this.outbox.flush();
    for (const task of this.#hand) {
      task.load(this.changed);
      if (task.renewAt <= Date.now()) this.#renew(task);
    }
    if (!document.hidden) this.#fill();
  }

  /** @param {Task} task */
  saveDraft(task) {
    if (task.sheet.isEdited) this.drafts.put(task.id, task.draft);
    else this.drafts.remove(task.id);
  }

  /** @param {Task} task @param {{unusable?: boolean, note?: string | null}} [verdict] */
  submit(task, verdict) {
    this.latest.put("submitted", task.id);
    this.#finish(task, "submit", { objects: task.sheet.objects, seconds: task.seconds, ...verdict });
  }

  /** @param {Task} task */
  skip(task) {
    this.#shelve(task);
    this.#finish(task, "skip", {});
  }

  async takeBack() {
    const id = this.latest.get("submitted") ?? "";
    this.#isTakingBack = true;
    this.changed();
    try {
      await this.outbox.flush();
      if (this.outbox.letters.get(id)) throw new Error(t("It has not reached the server yet."));
      this.#take(await this.server.ask("POST", `${id}/undo`), 0);
      this.latest.remove("submitted");
      this.done = Math.max(0, this.done - 1);
      withdraw("undo");
    } catch (error) {
      if (isRefusal(error)) this.latest.remove("submitted");
      const why = /** @type {Error} */ (error).message;
      notify("undo", "warn", t("The last submission was not undone. {why}", { why }), dismissal("undo"));
    }
    this.#isTakingBack = false;
    this.changed();
  }

  /** @param {Task} task @param {"submit" | "skip"} action @param {object} body */
  #finish(task, action, body) {
    if (task !== this.current) return;
    this.outbox.post({ id: task.id, name: task.name, action, body: { lease: task.claim.lease, ...body } });
    this.#hand.shift();
    this.changed();
    task.photo?.reduced.close();
    this.#fill();
  }

  /** @param {Claim} claim @param {number} place */
  #take(claim, place = this.#hand.length) {
    // A review whose lease ran out while we were cut off is handed to us again.
    if (this.#hand.some(({ id }) => id === claim.id) || this.outbox.letters.get(claim.id)) return false;
    const task = new Task(claim, this.drafts.get(claim.id));
    this.saveDraft(task);
    this.#hand.splice(place, 0, task);
    if (this.#isPaused) this.pause();
    else task.load(this.changed);
    this.changed();
    return true;
  }

  async #fill() {
    if (this.#isClaiming || this.#isPaused) return;
    this.#isClaiming = true;
    try {
      if (this.#mayHaveDrafts) await this.#recoverDrafts();
      while (!this.#isPaused && this.#hand.length < IN_HAND) {
        const query = this.project ? `?project=${encodeURIComponent(this.project)}` : "";
        const claim = await this.server.ask("POST", `claim${query}`);
        this.#isDry = !claim;
        if (!claim || !this.#take(claim)) break;
      }
      withdraw("claim");
    } catch (error) {
      if (isRefusal(error)) notify("claim", "warn", /** @type {Error} */ (error).message);
    }
    this.#isClaiming = false;
    this.changed();
  }

  /** Go on with the reviews that were being edited. A draft whose lease is lost waits for its review to return. */
  async #recoverDrafts() {
    const wanted = new Set();
    for (const { lease, ...draft } of this.drafts.all) {
      if (draft.at < Date.now() - DRAFTS_LAST_MS) this.drafts.remove(draft.id);
      else if (lease && !this.outbox.letters.get(draft.id)) {
        try {
          await this.server.ask("POST", `${draft.id}/renew`, { lease });
          wanted.add(draft.id);
        } catch (error) {
          if (!isRefusal(error)) throw error;
          this.drafts.put(draft.id, draft);
          if (!this.outbox.refusals.get(draft.id)) this.#reportLoss(draft.name, error);
        }
      }
    }
    /** @type {Claim[]} */
    const held = wanted.size ? (await this.server.ask("GET", "held")).items : [];
    for (const claim of held) if (wanted.has(claim.id) && ["", claim.project].includes(this.project)) this.#take(claim);
    this.#mayHaveDrafts = false;
  }

  /** @param {Task} task */
  async #renew(task) {
    try {
      task.leasedFor((await this.server.ask("POST", `${task.id}/renew`, { lease: task.claim.lease })).lease_seconds);
    } catch (error) {
      if (!isRefusal(error) || !this.#hand.includes(task)) return;
      if (task === this.current) this.#reportLoss(task.name, error);
      this.#shelve(task);
      this.#hand.splice(this.#hand.indexOf(task), 1);
      this.changed();
    }
  }

  /** Keep the edits of a review that is no longer ours. @param {Task} task */
  #shelve(task) {
    if (task.sheet.isEdited) this.drafts.put(task.id, { ...task.draft, lease: undefined });
  }

  /** @param {string} name @param {unknown} error */
  #reportLoss(name, error) {
    const why = /** @type {Error} */ (error).message;
    notify("lost", "warn", t("{name} is no longer yours to review. {why}", { name, why }), dismissal("lost"));
  }
}
