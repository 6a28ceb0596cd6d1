/**
 * Forms that call the API: `<form data-call="POST /v1/keys" data-then="reload" data-confirm="Sure?">`.
 *
 * The fields go as JSON, with null for an empty one, or as multipart if the form has a file field. `data-then` is
 * "reload" or an address whose `{placeholders}` come from the answer. Without it, the form's `[data-answer]` is
 * revealed, and each `[data-shows="field"]` shows that field of the answer.
 */
import { call } from "./api.js";
import { make } from "./dom.js";

/** @param {HTMLFormElement} form */
export function fieldsOf(form) {
  /** @type {Record<string, unknown>} */
  const fields = {};
  for (const field of form.elements) {
    if (!("name" in field && field.name) || field.matches(":disabled")) continue;
    const input = /** @type {HTMLInputElement} */ (field);
    if (input.type === "checkbox" && input.hasAttribute("value")) {
      const ticked = new FormData(form).getAll(input.name);
      fields[input.name] = ticked.length ? ticked : null;
    } else if (input.type === "checkbox") fields[input.name] = input.checked;
    else if (input.type === "radio" && !input.checked) continue;
    else if (input.value === "") fields[input.name] = null;
    else fields[input.name] = input.type === "number" ? input.valueAsNumber : input.value;
  }
  return fields;
}

/**
 * Keep the form's buttons off while `work` runs, and show its failure in the form.
 * @param {HTMLFormElement} form
 * @param {() => Promise<unknown>} work
 */
export async function whileBusy(form, work) {
  const buttons = [...form.querySelectorAll("button")].filter((button) => !button.disabled);
  form.querySelector("[role=alert]")?.remove();
  for (const button of buttons) button.disabled = true;
  try {
    await work();
  } catch (error) {
    form.append(make("p", { className: "notice bad", role: "alert" }, /** @type {Error} */ (error).message));
  } finally {
    for (const button of buttons) button.disabled = false;
  }
}

/** @param {HTMLFormElement} form */
export async function send(form) {
  const { call: target = "", then, confirm: question } = form.dataset;
  if (question && !confirm(question)) return;
  const [method, url] = target.split(" ");
  const fields = fieldsOf(form);
  const json = Object.keys(fields).length ? fields : undefined;
  const answer = await call(method, url, form.querySelector("[type=file]") ? new FormData(form) : json);
  if (then === "reload") location.reload();
  else if (then) location.assign(then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(answer[name])));
  else {
    for (const place of form.querySelectorAll("[data-shows]")) {
      place.textContent = answer[place.getAttribute("data-shows") ?? ""];
    }
    form.querySelector("[data-answer]")?.removeAttribute("hidden");
  }
}
