/** Test and resend: wait for the receiver's answer, so that the page shows it. */
import { call } from "/static/web/api.js";
import { whileBusy } from "/static/web/forms.js";

const PATIENCE_MS = 17_000; // a little more than an attempt may take

/** @param {string} url */
async function sendAndShow(url) {
  const deadline = Date.now() + PATIENCE_MS;
  const queued = await call("POST", url);
  const delivery = `/v1${location.pathname}/deliveries/${queued.event_id}`;
  do await new Promise((resolve) => setTimeout(resolve, 400));
  while (queued.attempts && Date.now() < deadline && (await call("GET", delivery)).attempts.length <= queued.attempts.length);
  if (url.endsWith("/test")) location.assign(location.pathname);
  else location.reload();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement && form.dataset.send)) return;
  event.preventDefault();
  whileBusy(form, () => sendAndShow(form.dataset.send ?? ""));
});
