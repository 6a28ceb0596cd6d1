/** Calls about reviews, and whether they can get through at all. */
import { Problem, call, t } from "/static/web/api.js";

const PATIENCE_MS = 20_000;

/** Whether a call was turned down for good, so that trying again is no use. @param {unknown} error */
export const isRefusal = (error) => error instanceof Problem && [400, 403, 404, 409, 413, 422].includes(error.status);

export class Server {
  /** @type {"offline" | "signed-out" | undefined} */ trouble;

  /** @param {string} person The id of the account that opened the page. @param {() => void} changed */
  constructor(person, changed) {
    this.person = person;
    this.changed = changed;
  }

  /** @param {string} method @param {string} path After /v1/reviews/. @param {object} [body] */
  async ask(method, path, body) {
    try {
      return await this.#call(method, `/v1/reviews/${path}`, body);
    } catch (error) {
      if (isRefusal(error)) await this.confirmPerson();
      throw error;
    }
  }

  /** Somebody else may have signed in from another tab. Nothing of this person's is then sent or given up. */
  async confirmPerson() {
    if ((await this.#call("GET", "/v1/me")).id === this.person) return;
    location.reload();
    throw new Problem(401, "");
  }

  /**
   * Give a review back, even as the page closes. If that fails, its lease runs out.
   * @param {{id: string, lease: string}} held
   */
  release({ id, lease }) {
    const headers = { "X-Kenpin-Page": "1", "Content-Type": "application/json" };
    const request = { method: "POST", headers, body: JSON.stringify({ lease }), keepalive: true };
    fetch(`/v1/reviews/${id}/release`, request).catch(() => {});
  }

  /** @param {string} method @param {string} url @param {object} [body] @returns {Promise<any>} */
  async #call(method, url, body) {
    let [status, timer] = [200, 0];
    const silence = new Promise((_, reject) => {
      timer = setTimeout(() => reject(new Problem(0, t("The server cannot be reached."))), PATIENCE_MS);
    });
    try {
      return await Promise.race([call(method, url, body), silence]);
    } catch (error) {
      status = /** @type {Problem} */ (error).status;
      throw error;
    } finally {
      clearTimeout(timer);
      const before = this.trouble;
      this.trouble = status === 401 ? "signed-out" : status === 0 || status >= 500 ? "offline" : undefined;
      if (this.trouble !== before) this.changed();
    }
  }
}
