/** Reloads the page of a labelling when its progress has changed. */
import { call } from "/static/web/api.js";
import { find } from "/static/web/dom.js";

const PAUSE_MS = 5000;

const shown = JSON.parse(find("#shown", HTMLScriptElement).text);

/** @param {any} labelling */
const progressOf = ({ photos, reviewers }) =>
  JSON.stringify([photos, reviewers], [...Object.keys(shown.photos), "answered"]);

setInterval(async () => {
  const now = document.hidden ? null : await call("GET", `/v1/labellings/${shown.id}`).catch(() => null);
  if (now && progressOf(now) !== progressOf(shown)) location.reload();
}, PAUSE_MS);
