import { upload } from "/static/gateway/upload.js";
import { find } from "/static/web/dom.js";
import { whileBusy } from "/static/web/forms.js";

const form = find("#upload", HTMLFormElement);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(form, async () => {
    const dataset = await upload(form.dataset.address ?? "", new FormData(form), find("progress", HTMLProgressElement));
    location.assign(`/datasets/${dataset.id}`);
  });
});
