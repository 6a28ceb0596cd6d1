/** Answers on their way to the server. Each is on the shelf before the next image shows, and until it is stored. */
import { isRefusal } from "./server.js";
import { Shelf } from "./shelf.js";

/** @import {Server} from "./server.js" */
/** @typedef {{id: string, name: string, action: "submit" | "skip", body: object, at: number}} Letter */

export class Outbox {
  /** Called when the server has stored an answer, or has refused it. @type {(id: string, stored: boolean) => void} */
  settled = () => {};
  /** The letters whose last try failed. @type {Set<string>} */ #failed = new Set();
  /** @type {Promise<void> | undefined} */ #sending;

  /** @param {Server} server */
  constructor(server) {
    this.server = server;
    /** @type {Shelf<Letter>} */
    this.letters = new Shelf(server.person, "outbox");
    /** Kept until the reviewer has read them. @type {Shelf<{id: string, name: string, why: string}>} */
    this.refusals = new Shelf(server.person, "refused");
  }

  get unsaved() {
    return this.letters.all.filter(({ action }) => action === "submit").length;
  }

  /** An answer has failed to get through, even if other calls do. */
  get isStuck() {
    return [...this.#failed].some((id) => this.letters.get(id)?.action === "submit");
  }

  /** @param {Omit<Letter, "at">} letter */
  post(letter) {
    this.letters.put(letter.id, { ...letter, at: Date.now() });
    this.flush();
  }

  /** Try each letter once, the oldest first. */
  flush() {
    return (this.#sending ??= this.#sendAll().finally(() => (this.#sending = undefined)));
  }

  async #sendAll() {
    const tried = new Set();
    for (;;) {
      const [letter] = this.letters.all.filter(({ id }) => !tried.has(id)).sort((a, b) => a.at - b.at);
      if (!letter) return;
      tried.add(letter.id);
      await this.#send(letter);
    }
  }

  /** @param {Letter} letter */
  async #send({ id, name, action, body, at }) {
    /** @type {string | undefined} */
    let why;
    try {
      await this.server.ask("POST", `${id}/${action}`, body);
    } catch (error) {
      if (!isRefusal(error)) {
        this.#failed.add(id);
        return this.server.changed();
      }
      why = /** @type {Error} */ (error).message;
    }
    this.#failed.delete(id);
    if (this.letters.get(id)?.at !== at) return; // Another tab has dealt with it.
    this.letters.remove(id);
    if (action !== "submit") return;
    if (why !== undefined) this.refusals.put(id, { id, name, why });
    this.settled(id, why === undefined);
  }
}
