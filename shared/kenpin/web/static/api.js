/** Calling the API, and speaking the reader's language. */

/** @type {Record<string, string>} */
const messages = JSON.parse(document.getElementById("messages")?.textContent ?? "{}");

/**
 * Translate a text and fill in its `{placeholders}`.
 * @param {string} text
 * @param {Record<string, unknown>} [values]
 */
export function t(text, values = {}) {
  const translated = Object.hasOwn(messages, text) ? messages[text] : text;
  return translated.replace(/\{(\w+)\}/g, (whole, name) => String(values[name] ?? whole));
}

/** A failed call. The status is 0 when the server could not be reached. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/**
 * The answer's JSON, or null if it has no body.
 * @param {string} method
 * @param {string} url
 * @param {FormData | object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, url, body) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const headers = { "X-Kenpin-Page": "1", ...(isJson && { "Content-Type": "application/json" }) };
  const response = await fetch(url, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(() => {
    throw new Problem(0, t("The server cannot be reached."));
  });
  const answer = response.status === 204 ? null : await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  throw new Problem(response.ok ? 0 : response.status, t(answer?.detail ?? "The server cannot be reached."));
}
