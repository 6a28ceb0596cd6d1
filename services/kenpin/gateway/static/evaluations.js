import { call, t } from "/static/web/api.js";
import { find } from "/static/web/dom.js";
import { fieldsOf, whileBusy } from "/static/web/forms.js";

const form = find("#evaluation", HTMLFormElement);

/** @param {unknown} text */
const lines = (text) => String(text ?? "").split("\n").map((line) => line.trim()).filter(Boolean);

/** @param {string} line */
function renaming(line) {
  const pair = line.split(/[=＝]/).map((label) => label.trim());
  if (pair.length !== 2 || pair.includes("")) throw new Error(t("Write FROM=TO, not “{line}”.", { line }));
  return pair;
}

function request() {
  const { candidate, baseline, labels, rename, ...options } = fieldsOf(form);
  const given = Object.entries(options).filter(([, value]) => value !== null);
  const contenders = [candidate, baseline && `baseline_${baseline}`].filter(Boolean);
  return {
    ...Object.fromEntries([...given, ...contenders.map((each) => String(each).split(" "))]),
    labels: labels ? lines(labels) : null,
    rename: Object.fromEntries(lines(rename).map(renaming)),
  };
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(form, async () => {
    location.assign(`/evaluations/${(await call("POST", form.dataset.address ?? "", request())).id}`);
  });
});
