"use strict";
// The page is whole without this script, which adds the filters, the keys and the choice of theme.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const cards = all(".finding");
const filters = document.getElementById("filters");

for (const control of all("#theme, #filters, .keys")) control.hidden = false;

document.getElementById("theme").addEventListener("click", () => {
  const chosen = document.documentElement.dataset;
  const dark = chosen.theme ? chosen.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  chosen.theme = dark ? "light" : "dark";
});

filters?.addEventListener("change", () => {
  const off = all("input:not(:checked)", filters);
  for (const each of all("[data-severity]")) each.hidden = off.some((box) => each.dataset[box.name] === box.value);
  for (const group of all(".group")) group.hidden = !group.querySelector(".finding:not([hidden])");
  const shown = cards.filter((card) => !card.hidden).length;
  document.getElementById("shown").textContent = off.length ? `${shown} of ${cards.length} shown` : "";
});

function unfold() {
  const target = document.getElementById(location.hash.slice(1));
  const folded = target?.closest("details");
  if (folded) {
    folded.open = true;
    target.querySelector("summary, a").focus({ preventScroll: true });
  }
}
addEventListener("hashchange", unfold);
unfold();

addEventListener("keydown", (event) => {
  const step = { j: 1, k: -1 }[event.key];
  if (!step || event.ctrlKey || event.metaKey || event.altKey) return;
  // In the change, the keys go from note to note.
  const inChange = document.activeElement.closest("#change");
  const stops = (inChange ? all("#change [open] aside") : cards).filter((each) => !each.hidden);
  const at = stops.findIndex((each) => each.contains(document.activeElement));
  const next = stops[at < 0 ? 0 : at + step];
  next?.querySelector("summary, a").focus({ preventScroll: true });
  next?.scrollIntoView();
});
