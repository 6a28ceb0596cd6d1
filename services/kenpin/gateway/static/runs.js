/** Keeps each `run_progress` of a page up to date, and reloads the page when its run ends. */
import { call, t } from "/static/web/api.js";
import { find } from "/static/web/dom.js";

const PAUSE_MS = 700;

/** @param {number} seconds */
function timeLeft(seconds) {
  if (seconds < 90) return t("about {count} s left", { count: Math.max(Math.round(seconds), 1) });
  return t("about {count} min left", { count: Math.round(seconds / 60) });
}

/** @param {any} run */
function describe({ status, progress, cancel_requested }) {
  if (cancel_requested) return t("Stopping");
  if (!progress) return status === "queued" ? t("Waiting for a worker") : t("Starting");
  const { stage, done, total, seconds_left } = progress;
  const count = total && `${done.toLocaleString()} / ${total.toLocaleString()}`;
  return [t(stage), count, seconds_left !== null && timeLeft(seconds_left)].filter(Boolean).join(" · ");
}

/** @param {Element} place */
async function follow(place) {
  const bar = find("progress", HTMLProgressElement, place);
  const words = find("[role=status]", HTMLElement, place);
  try {
    const run = await call("GET", `/v1/runs/${place.getAttribute("data-run")}`);
    if (run.finished_at) return location.reload();
    words.textContent = describe(run);
    if (run.progress?.total) bar.value = run.progress.done / run.progress.total;
    else bar.removeAttribute("value");
  } catch (error) {
    words.textContent = /** @type {Error} */ (error).message;
  }
  setTimeout(follow, PAUSE_MS, place);
}

document.querySelectorAll("[data-run]").forEach(follow);
