/** What the browser keeps for the signed-in person. One entry a key, so that tabs never overwrite each other's. */

/** @template T */
export class Shelf {
  /** What the browser refused to keep. It lasts as long as the page. @type {Map<string, T>} */
  #overflow = new Map();

  /** @param {string} person @param {string} name */
  constructor(person, name) {
    this.prefix = `kenpin/${person}/${name}/`;
  }

  get isDurable() {
    return this.#overflow.size === 0;
  }

  /** @returns {T[]} */
  get all() {
    const kept = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    const ids = new Set([...kept.map((key) => key.slice(this.prefix.length)), ...this.#overflow.keys()]);
    return [...ids].flatMap((id) => this.get(id) ?? []);
  }

  /** @param {string} id @returns {T | undefined} */
  get(id) {
    return this.#overflow.get(id) ?? JSON.parse(localStorage.getItem(this.prefix + id) ?? "null") ?? undefined;
  }

  /** @param {string} id @param {T} value */
  put(id, value) {
    try {
      localStorage.setItem(this.prefix + id, JSON.stringify(value));
      this.#overflow.delete(id);
    } catch {
      this.#overflow.set(id, value);
    }
  }

  /** @param {string} id */
  remove(id) {
    localStorage.removeItem(this.prefix + id);
    this.#overflow.delete(id);
  }
}
