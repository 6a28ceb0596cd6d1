/** The forms of the pages of models. Each page has some of them. */
import { upload } from "/static/gateway/upload.js";
import { call } from "/static/web/api.js";
import { find } from "/static/web/dom.js";
import { fieldsOf, whileBusy } from "/static/web/forms.js";

const PAUSE_MS = 1500;

/**
 * @param {string} id
 * @param {(form: HTMLFormElement, address: string) => Promise<void>} send
 */
function onSubmit(id, send) {
  const form = document.getElementById(id);
  if (!(form instanceof HTMLFormElement)) return;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    whileBusy(form, () => send(form, form.dataset.address ?? ""));
  });
}

/** @param {string} address @param {object} asked */
async function train(address, asked) {
  location.assign(`/models/trainings/${(await call("POST", address, asked)).id}`);
}

/** A training's findings come long before its end. @param {string} id */
async function awaitFindings(id) {
  const run = await call("GET", `/v1/trainings/${id}`).catch(() => null);
  if (run?.findings) location.reload();
  else setTimeout(awaitFindings, PAUSE_MS, id);
}

onSubmit("training", (form, address) => {
  const { labels, whole_network, ...fields } = fieldsOf(form);
  const only = String(labels ?? "").split("\n").map((line) => line.trim()).filter(Boolean);
  return train(address, { ...fields, labels: only, whole_network: whole_network || null, dry_run: true });
});
onSubmit("start", (form, address) => train(address, JSON.parse(form.dataset.asked ?? "")));
onSubmit("upload", async (form, address) => {
  await upload(address, new FormData(form), find("progress", HTMLProgressElement, form));
  location.reload();
});

const awaited = document.querySelector("[data-awaits-findings]")?.getAttribute("data-awaits-findings");
if (awaited) awaitFindings(awaited);
