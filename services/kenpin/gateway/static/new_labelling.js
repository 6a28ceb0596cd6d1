import { upload } from "/static/gateway/upload.js";
import { call, t } from "/static/web/api.js";
import { find } from "/static/web/dom.js";
import { whileBusy } from "/static/web/forms.js";

const form = find("#labelling", HTMLFormElement);
const picker = find("[type=file]", HTMLInputElement);
/** The batch that the chosen files became, so that a second try does not upload them again. */
let uploaded = "";

form.addEventListener("change", ({ target }) => {
  if (target === picker) uploaded = "";
  find("#photos", HTMLElement).hidden = picker.disabled = Boolean(new FormData(form).get("batch_id"));
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(form, async () => {
    const fields = new FormData(form);
    const [name, reviewers, existing] = [fields.get("name"), fields.getAll("reviewers"), fields.get("batch_id")];
    if (reviewers.length < 2) throw new Error(t("Choose at least two reviewers."));
    if (!existing && !uploaded) {
      fields.delete("reviewers");
      const bar = find("progress", HTMLProgressElement);
      uploaded = (await upload(`${form.dataset.address}/labelling-photos`, fields, bar)).id;
    }
    const body = { name, reviewers, batch_id: existing || uploaded };
    location.assign(`/datasets/labellings/${(await call("POST", `${form.dataset.address}/labellings`, body)).id}`);
  });
});
