/** Sending files with a progress bar, which `fetch` cannot feed. */
import { Problem, t } from "/static/web/api.js";

const BROKE_OFF = t("The upload broke off. Is it past the size limit?");

/**
 * @param {string} url
 * @param {FormData} body
 * @param {HTMLProgressElement} bar
 * @returns {Promise<any>}
 */
export async function upload(url, body, bar) {
  const request = new XMLHttpRequest();
  request.open("POST", url);
  request.responseType = "json";
  request.setRequestHeader("X-Kenpin-Page", "1");
  request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / (total || 1));
  request.upload.onload = () => bar.removeAttribute("value");
  bar.hidden = false;
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(body);
  });
  bar.hidden = true;
  if (request.status === 202) return request.response;
  throw new Problem(request.status, t(request.response?.detail ?? BROKE_OFF));
}
