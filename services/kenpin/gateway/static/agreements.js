/** With no set ticked the call would measure the second opinions, so the form asks for one. */
import { t } from "/static/web/api.js";
import { find } from "/static/web/dom.js";

const form = find("#sets", HTMLFormElement);

function requireOne() {
  const fault = new FormData(form).has("dataset_ids") ? "" : t("Choose at least one data set.");
  form.querySelector("input")?.setCustomValidity(fault);
}

form.addEventListener("change", requireOne);
requireOne();
