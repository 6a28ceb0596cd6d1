/** What every page does. */
import { send, whileBusy } from "./forms.js";

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form instanceof HTMLFormElement && form.dataset.call) {
    event.preventDefault();
    whileBusy(form, () => send(form));
  }
});

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLSelectElement)) return;
  if (target.id === "project-switch") location.search = `?project=${encodeURIComponent(target.value)}`;
  if (target.id === "language-switch") {
    document.cookie = `kenpin_language=${target.value}; path=/; max-age=31536000; samesite=lax`;
    location.reload();
  }
});

const toggle = document.querySelector(".menu-toggle");
toggle?.addEventListener("click", () => (toggle.ariaExpanded = String(toggle.ariaExpanded === "false")));
