/** Telling the reviewer what is saved, what is not yet, and what was refused. */
import { t } from "/static/web/api.js";
import { find, make } from "/static/web/dom.js";
import { dismissal, notify, withdraw } from "./notices.js";

/** @param {import("./desk.js").Desk} desk */
export function drawSaving({ outbox, server, drafts, done }) {
  const count = outbox.unsaved;
  const saved = done ? `✓ ${t("Saved: {count}", { count: done })}` : "";
  const waiting = count ? t("Not saved yet: {count}", { count }) : "";
  find("#saving", HTMLElement).textContent = [saved, waiting].filter(Boolean).join(" · ");

  /** @param {string} text */
  const withCount = (text) => `${text} ${waiting}`.trim();
  if (server.trouble === "signed-out") {
    const href = `/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`;
    const text = t("Your sign-in has ended. Your work is kept in this browser, and is sent when you sign in again.");
    notify("link", "bad", withCount(text), make("a", { className: "button small", href }, t("Sign in")));
  } else if (server.trouble === "offline" || outbox.isStuck) {
    const text = t("The server does not answer. Your work is kept in this browser, and is sent when it is back.");
    notify("link", "warn", withCount(text));
  } else withdraw("link");

  if (outbox.letters.isDurable && drafts.isDurable) withdraw("storage");
  else notify("storage", "warn", t("This browser's storage is full. Keep the page open until your work is saved."));

  for (const { id, name, why } of outbox.refusals.all) {
    const dismiss = dismissal(id, () => outbox.refusals.remove(id));
    notify(id, "bad", t("Your answer for {name} was not saved. {why}", { name, why }), dismiss);
  }
}
