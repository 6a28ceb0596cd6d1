import { call, t } from "/static/web/api.js";
import { dealColours, showBoxes, swatch } from "/static/web/boxes.js";
import { find, make } from "/static/web/dom.js";
import { whileBusy } from "/static/web/forms.js";

const form = find("#detect", HTMLFormElement);
const picker = find("[type=file]", HTMLInputElement);
const slider = find("#slider", HTMLInputElement);
/** @param {string} id */
const part = (id) => find(`#${id}`, HTMLElement);
/** @type {{review_below: number, labels: string[] | null, per_label: Record<string, {confidence: number | null}>}} */
const policy = JSON.parse(part("policy").textContent ?? "");

/** @type {{size: {width: number, height: number}, candidates: import("/static/web/boxes.js").Detection[]} | null} */
let shown = null;
let newestRequest = 0;

/** @param {File} file */
async function detect(file) {
  const request = ++newestRequest;
  const fields = new FormData();
  fields.set("image", file);
  fields.set("project", form.dataset.project ?? "");
  fields.set("source", "browser");
  let job = await call("POST", "/v1/jobs?wait=30", fields);
  while (!job.result && !job.error) job = await call("GET", `/v1/jobs/${job.id}?wait=30`);
  if (job.error) throw new Error(job.error);

  const image = make("img", { src: `/v1/jobs/${job.id}/preview?size=2000`, alt: file.name });
  const [candidates] = await Promise.all([call("GET", `/v1/jobs/${job.id}/candidates`), image.decode()]);
  if (request !== newestRequest) return;
  shown = { size: job.result, candidates: candidates.items };
  dealColours(shown.candidates.map(({ label }) => label));
  part("photo").replaceChildren(image);
  part("status").textContent = job.result.final ? t("Final") : t("Sent to review");
  part("status").className = `badge ${job.result.final ? "good" : "warn"}`;
  part("capped").hidden = !job.result.capped;
  part("invitation").hidden = true;
  for (const id of ["photo", "status", "another"]) part(id).hidden = false;
  redraw();
}

function redraw() {
  part("threshold").textContent = slider.valueAsNumber.toFixed(2);
  if (!shown) return;
  const kept = shown.candidates
    .filter(({ label }) => policy.labels?.includes(label) ?? true)
    .filter(({ label, confidence }) => (confidence ?? 1) >= (policy.per_label[label]?.confidence ?? slider.valueAsNumber));
  showBoxes(part("photo"), kept, shown.size, policy.review_below);

  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { label } of kept) counts.set(label, (counts.get(label) ?? 0) + 1);
  const rows = [...counts].sort((a, b) => b[1] - a[1]).map(([label, count]) =>
    make("tr", {}, make("td", {}, swatch(label), label), make("td", { className: "number" }, String(count))));
  find("#counts tbody", HTMLElement).replaceChildren(...rows);
  part("counts").hidden = !kept.length;
  part("total").textContent = String(kept.length);
}

/** @param {FileList | null | undefined} files */
async function take(files) {
  const file = files?.[0];
  if (!file) return;
  part("working").hidden = false;
  await whileBusy(form, () => detect(file));
  part("working").hidden = true;
  picker.value = "";
}

picker.addEventListener("change", () => take(picker.files));
part("another").addEventListener("click", () => picker.click());
slider.addEventListener("input", redraw);
addEventListener("paste", (event) => take(event.clipboardData?.files));
for (const name of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  addEventListener(name, (event) => {
    event.preventDefault();
    part("stage").classList.toggle("dragging", name === "dragover");
    if (name === "drop") take(event.dataTransfer?.files);
  });
}
redraw();
