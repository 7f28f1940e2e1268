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

// Shows the findings that no box in `off` rules out, and brings every count and mark into line.
function filter(off) {
  const passes = (each, boxes) => !boxes.some((box) => each.dataset[box.name] === box.value);
  for (const each of all("[data-severity]")) each.hidden = !passes(each, off);
  for (const group of all(".group")) group.hidden = !group.querySelector(".finding:not([hidden])");
  for (const box of all("input", filters)) {
    const others = off.filter((other) => other.name !== box.name);
    const offered = cards.filter((card) => card.dataset[box.name] === box.value && passes(card, others));
    box.parentElement.querySelector("small").textContent = offered.length;
  }
  for (const tally of all(".tally")) {
    const notes = all("aside", tally.closest(".file"));
    const left = notes.filter((note) => !note.hidden).length;
    const total = `${notes.length} finding${notes.length === 1 ? "" : "s"}`;
    tally.textContent = left < notes.length ? `${left} of ${total}` : total;
  }
  for (const line of all("[data-quoted-by]")) {
    const card = line.dataset.quotedBy.split(" ").map((id) => document.getElementById(id)).find((each) => !each.hidden);
    if (card) line.dataset.urgency = card.dataset.urgency;
    else delete line.dataset.urgency;
  }
  const shown = cards.filter((card) => !card.hidden).length;
  document.getElementById("shown").textContent = off.length ? `${shown} of ${cards.length} shown` : "";
  filters.querySelector("button").hidden = !off.length;
}
filters?.addEventListener("change", () => filter(all("input:not(:checked)", filters)));
filters?.addEventListener("reset", () => {
  filter([]);
  filters.querySelector("input").focus(); // the button that had the focus is gone
});

function unfold(hash) {
  const target = document.getElementById(hash.slice(1));
  const folded = target?.closest("details");
  if (folded) {
    folded.open = true;
    target.querySelector("summary, a").focus({ preventScroll: true });
  }
}
addEventListener("hashchange", () => unfold(location.hash));
unfold(location.hash);

addEventListener("click", (event) => {
  // A link to where the page already is fires no hashchange.
  const link = event.target.closest("a");
  if (link?.hash === location.hash) setTimeout(unfold, 0, link.hash);
  // A file that is folded by its stuck header would take the reader's place with it.
  const file = event.target.closest(".file[open] > summary")?.parentElement;
  if (file?.getBoundingClientRect().top < readingLine()) file.scrollIntoView();
});

// How far below the top of the window the page puts whatever it scrolls to.
const readingLine = () => parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);

// The stop after or before the one with the focus, or if that is out of sight, the reader's place.
function neighbour(stops, step) {
  const at = stops.findIndex((each) => each.contains(document.activeElement));
  const box = stops[at]?.getBoundingClientRect();
  if (box && box.bottom > readingLine() && box.top < innerHeight) return stops[at + step];
  const isBelow = (each) => each.getBoundingClientRect().top >= readingLine() - 1;
  return step > 0 ? stops.find(isBelow) : stops.findLast((each) => !isBelow(each));
}

addEventListener("keydown", (event) => {
  const step = { j: 1, k: -1 }[event.key];
  if (!step || event.ctrlKey || event.metaKey || event.altKey) return;
  const next = neighbour(all(".finding, #change [open] aside").filter((each) => !each.hidden), step);
  next?.querySelector("summary, a").focus({ preventScroll: true });
  next?.scrollIntoView();
});
