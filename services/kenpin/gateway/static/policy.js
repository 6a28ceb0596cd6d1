import { call, t } from "/static/web/api.js";
import { find, make } from "/static/web/dom.js";
import { fieldsOf, whileBusy } from "/static/web/forms.js";

const form = find("#policy", HTMLFormElement);
const save = find("#save", HTMLButtonElement);
const search = find("#label-search", HTMLInputElement);
const rows = [...form.querySelectorAll("tr")].filter((row) => "label" in row.dataset);
const url = `/v1/projects/${encodeURIComponent(form.dataset.project ?? "")}/policy`;
/** @param {string} id */
const part = (id) => find(`#${id}`, HTMLElement);
/** @param {Element} row */
const tickOf = (row) => find("[type=checkbox]", HTMLInputElement, row);
const RULES = ["confidence", "review_below"];

const REASONS = {
  low_confidence: t("A low score"),
  doubt: t("Too much doubt"),
  count_mismatch: t("Counts differ"),
  capped: t("A detection cap"),
  empty: t("Nothing found"),
};

/** The rules as the form now has them. */
function rules() {
  const fields = fieldsOf(form);
  for (const input of form.querySelectorAll("input")) {
    if ("percent" in input.dataset) fields[input.name] = Number((input.valueAsNumber / 100).toPrecision(12));
  }
  const ticked = rows.filter((row) => tickOf(row).checked).map((row) => row.dataset.label);
  const own = rows.flatMap((row) => {
    const filled = [...row.querySelectorAll("input")].filter((input) => input.dataset.rule && input.value !== "");
    const rule = Object.fromEntries(filled.map((input) => [input.dataset.rule, input.valueAsNumber]));
    return filled.length ? [[row.dataset.label, rule]] : [];
  });
  return {
    ...fields,
    labels: ticked.length === rows.length ? null : ticked,
    per_label: Object.fromEntries(own),
    extra_labels: String(fields.extra_labels ?? "").split("\n").map((line) => line.trim()).filter(Boolean),
    guidelines: fields.guidelines ?? "",
  };
}

/** @type {Record<string, unknown>} */
const saved = rules();

/** Only what was touched is sent, so that saving cannot disturb a rule that this page does not show in full. */
function change() {
  const differing = Object.entries(rules()).filter(([name, now]) => JSON.stringify(now) !== JSON.stringify(saved[name]));
  return Object.fromEntries(differing);
}

let newestRequest = 0;

async function preview() {
  const [request, wanted] = [++newestRequest, change()];
  const answer = await call("POST", `${url}/preview`, wanted).catch((error) => error);
  if (request !== newestRequest) return;
  part("fault").hidden = !(answer instanceof Error);
  if (answer instanceof Error) return void (part("fault").textContent = answer.message);

  const { jobs, current, proposed } = answer;
  /** @param {number} count */
  const percent = (count) => (jobs ? `${((100 * count) / jobs).toFixed(1)}%` : "–");
  part("current").textContent = percent(current.reviewed);
  part("proposed").textContent = percent(proposed.reviewed);
  part("changed").hidden = !Object.keys(wanted).length;
  part("reasons").hidden = !jobs;
  find("#reasons tbody", HTMLElement).replaceChildren(...Object.entries(REASONS).map(([reason, words]) => {
    const shares = new Set([current, proposed].map((load) => percent(load.reasons[reason])));
    return make("tr", {}, make("th", {}, words), make("td", { className: "number" }, [...shares].join(" → ")));
  }));
  part("basis").textContent = jobs
    ? t("Replayed on the last {count} jobs. Audits and second opinions come on top.", { count: jobs.toLocaleString() })
    : t("Send some photos, and this shows what a change would do to them.");
}

function showInheritedThresholds() {
  for (const name of RULES) {
    const general = find(`[name=${name}]`, HTMLInputElement);
    for (const row of rows) {
      find(`[data-rule=${name}]`, HTMLInputElement, row).placeholder = general.value || general.placeholder;
    }
  }
}

let pause = 0;

function edited() {
  save.disabled = !Object.keys(change()).length;
  showInheritedThresholds();
  clearTimeout(pause);
  pause = setTimeout(() => form.checkValidity() && preview(), 250);
}

form.addEventListener("input", (event) => event.target !== search && edited());
form.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(form, async () => {
    await call("PATCH", url, { ...change(), version: Number(form.dataset.version) });
    location.reload();
  }).then(() => form.querySelector("[role=alert]")?.scrollIntoView({ block: "center" }));
});
search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
search.addEventListener("input", () => {
  for (const row of rows) row.hidden = !row.dataset.label?.toLowerCase().includes(search.value.trim().toLowerCase());
});
for (const button of form.querySelectorAll("[data-tick]")) {
  button.addEventListener("click", () => {
    for (const row of rows) if (!row.hidden) tickOf(row).checked = button.getAttribute("data-tick") === "all";
    edited();
  });
}
showInheritedThresholds();
preview();
