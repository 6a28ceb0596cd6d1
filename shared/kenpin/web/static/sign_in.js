import { call } from "./api.js";
import { find } from "./dom.js";
import { whileBusy } from "./forms.js";

const form = find("#sign-in", HTMLFormElement);

/** @param {object} credentials */
async function signIn(credentials) {
  const { needs_password } = await call("POST", "/sign-in", credentials);
  const wanted = new URL(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  location.replace(needs_password ? "/account" : wanted.origin === location.origin ? wanted : "/");
}

function useLink() {
  const secret = location.hash.slice(1);
  if (!secret) return;
  history.replaceState(null, "", location.pathname + location.search);
  whileBusy(form, () => signIn({ secret }));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(form, () => signIn(Object.fromEntries(new FormData(form))));
});
addEventListener("hashchange", useLink);
useLink();
