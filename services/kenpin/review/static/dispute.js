/** Deciding between blind answers: one whole, the majority's, or object by object. */
import { call, t } from "/static/web/api.js";
import { find, make } from "/static/web/dom.js";
import { whileBusy } from "/static/web/forms.js";
import { boundsOf, caption, letterOf, markOf, outline, styledAs, svg, viewOf } from "./dispute_drawing.js";

/** @typedef {import("./dispute_drawing.js").Drawn} Drawn */
/** @typedef {{kinds: string[], outcome: string, votes: (Drawn & {answer: number})[], consensus: Drawn | null}} Difference */

/** @param {string} id */
const part = (id) => find(`#${id}`, HTMLElement);

/**
 * @type {{job_id: string, image_url: string, width: number, height: number, agreed: Drawn[],
 *   answers: {author: string, objects: Drawn[] | null, note: string | null}[], differences: Difference[]}}
 */
const { job_id: jobId, image_url: imageUrl, width, height, answers, agreed, differences } =
  JSON.parse(part("dispute").textContent ?? "");
const form = find("#decision", HTMLFormElement);
const overlay = find("#overlay", SVGElement);
const comparable = answers.filter(({ objects }) => objects).length > 1;
const textSize = Math.max(width, height) / 48;
const photo = () => svg("image", { href: `${imageUrl}?size=3000`, width, height, preserveAspectRatio: "none" });
const decidedLayer = svg("g", { class: "decided" });

/** @type {Record<string, string>} */
const QUESTIONS = { presence: t("Is it there?"), label: t("Which label?"), outline: t("Which box?") };

/** The answer that is taken whole, if any. @type {number | null} */
let whole = null;
let loaded = false;

/** For each difference, what can be chosen. */
const choices = differences.map(({ votes, consensus }, index) => {
  /** @param {string} key @param {Drawn[]} objects @param {...(Node | string)} words */
  const choice = (key, objects, ...words) => {
    const radio = make("input", { type: "radio", name: `difference-${index}` });
    return { key, objects, radio, row: make("label", { className: "check" }, radio, ...words) };
  };
  return [
    ...(consensus ? [choice("majority", [consensus], t("Majority: {label}", { label: consensus.label }))] : []),
    ...votes.map(({ answer, label, box }) => choice(letterOf(answer), [{ label, box }], markOf(answer), label)),
    ...(votes.length > 1 ? [choice("each", votes, t("They are separate objects"))] : []),
    choice("none", [], t("Nothing there")),
  ];
});

/** The objects decided so far, and how many differences are left. */
function decision() {
  if (whole !== null) return { objects: answers[whole].objects ?? [], open: 0 };
  const chosen = choices.map((each) => each.find(({ radio }) => radio.checked));
  const objects = [...agreed, ...chosen.flatMap((each) => each?.objects ?? [])];
  return { objects, open: comparable ? chosen.filter((each) => !each).length : 1 };
}

/** @param {number | null} answer One person's answer, or null for the majority's. */
function take(answer) {
  whole = answer;
  differences.forEach(({ outcome }, index) => {
    const byMajority = { kept: "majority", dropped: "none" }[outcome];
    const wanted = answer === null ? byMajority : letterOf(answer);
    const key = answer === null || choices[index].some((each) => each.key === wanted) ? wanted : "none";
    for (const each of choices[index]) each.radio.checked = each.key === key;
  });
  refresh();
}

function refresh() {
  const { objects, open } = decision();
  decidedLayer.replaceChildren(...objects.map(outline));
  for (const button of part("wholes").children) button.ariaPressed = String(button.id === `answer-${whole}`);
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { label } of objects) counts.set(label, (counts.get(label) ?? 0) + 1);
  const listed = [...counts].map(([label, count]) => `${label} × ${count}`).join(", ") || t("no objects");
  part("summary").textContent = open
    ? t("Still to choose: {count}", { count: open })
    : t("The result will be: {counts}", { counts: listed });
  find("#decide", HTMLButtonElement).disabled = open > 0 || !loaded;
}

/** @param {SVGElement} layer @param {SVGElement} sample @param {...(Node | string)} words */
function addLayer(layer, sample, ...words) {
  overlay.append(layer);
  const tick = make("input", { type: "checkbox", checked: true });
  tick.addEventListener("change", () => layer.classList.toggle("off", !tick.checked));
  sample.append(svg("line", { x1: 4, x2: 30, y1: 8, y2: 8 }));
  part("layers").append(make("label", { className: "check" }, tick, svg("svg", {}, sample), ...words));
}

function drawOverlay() {
  const image = photo();
  image.addEventListener("load", () => ((loaded = true), refresh()));
  overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
  overlay.append(image);
  addLayer(decidedLayer, svg("g", { class: "decided" }), t("Your decision (shaded)"));
  addLayer(svg("g", { class: "agreed" }, ...agreed.map(outline)), svg("g", { class: "agreed" }), t("Agreed"));
  answers.forEach(({ author, objects }, answer) => {
    const own = comparable ? differences.flatMap(({ votes }) => votes.filter((v) => v.answer === answer)) : objects;
    const layer = svg("g", {}, ...(own ?? []).map(outline));
    addLayer(styledAs(layer, answer), styledAs(svg("g", {}), answer), markOf(answer), author);
  });
  const numbers = differences.map(({ votes }, index) => caption(String(index + 1), boundsOf(votes), textSize));
  overlay.append(svg("g", { class: "agreed" }, ...numbers));
}

function listChoices() {
  answers.forEach(({ author, objects, note }, answer) => {
    if (objects) {
      const button = make("button", { type: "button", id: `answer-${answer}`, onclick: () => take(answer) });
      button.append(markOf(answer), `${author} (${objects.length})`);
      part("wholes").append(button);
    } else part("notes").append(make("p", {}, t("{name} found the photo unusable.", { name: author })));
    if (note) part("notes").append(make("p", { className: "muted" }, `${author}: ${note}`));
  });
  if (differences.some(({ outcome }) => outcome !== "unresolved") || (comparable && !differences.length)) {
    part("wholes").append(make("button", { type: "button", onclick: () => take(null) }, t("Consensus")));
  }
  part("differences").append(...differences.map(({ kinds, votes }, index) => {
    const boxes = votes.map((vote) => styledAs(svg("g", {}, outline(vote)), vote.answer));
    const title = `${index + 1}. ${kinds.map((kind) => QUESTIONS[kind]).join(" ")}`;
    const options = make("div", { className: "stack", role: "radiogroup", ariaLabel: title }, make("h3", {}, title));
    options.append(...choices[index].map(({ row }) => row));
    const closeUp = svg("svg", { viewBox: viewOf(votes), "aria-hidden": "true" }, photo(), ...boxes);
    return make("section", { className: "card difference" }, closeUp, options);
  }));
}

/** @param {object} verdict */
function save(verdict) {
  return whileBusy(form, async () => {
    await call("POST", `/v1/reviews/disputes/${jobId}/decide`, verdict);
    location.reload();
  });
}

form.addEventListener("change", () => ((whole = null), refresh()));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  save({ objects: decision().objects });
});
part("unusable").addEventListener("click", () => {
  if (confirm(t("Mark the photo unusable? Its job fails, and the caller is told so."))) save({ unusable: true });
});
drawOverlay();
listChoices();
take(null);
