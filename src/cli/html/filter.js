"use strict";
const search = document.querySelector("search");
const [input, shown] = search.children;
const tiles = [...document.querySelectorAll(".tiles button")];
const buckets = [...document.querySelectorAll(".bucket")];
let texts;

function filter() {
  texts ??= buckets.map((bucket) => bucket.textContent.toLowerCase());
  const words = input.value.toLowerCase().split(/\s+/);
  const kinds = tiles.filter((tile) => tile.getAttribute("aria-pressed") === "true").map((tile) => tile.className);
  let count = 0;
  buckets.forEach((bucket, place) => {
    const hasKind = !kinds.length || bucket.dataset.kinds.split(" ").some((kind) => kinds.includes(kind));
    bucket.hidden = !(hasKind && words.every((word) => texts[place].includes(word)));
    count += !bucket.hidden;
  });
  shown.textContent = `${count.toLocaleString("en")} of ${buckets.length.toLocaleString("en")} shown`;
}

input.addEventListener("input", filter);
for (const tile of tiles) {
  tile.addEventListener("click", () => {
    tile.setAttribute("aria-pressed", tile.getAttribute("aria-pressed") !== "true");
    filter();
  });
}
// Paper cannot be unfolded.
addEventListener("beforeprint", () => buckets.forEach((bucket) => (bucket.open ||= !bucket.matches(".clean"))));
search.hidden = false;
