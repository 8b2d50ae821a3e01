"use strict";
// Users' text goes into the page through textContent only.
const data = JSON.parse(document.getElementById("data").textContent);
const exhibits = data.exhibits.map(([title, facets, right, pictures, lines, albums]) => {
  const named = Object.entries(facets).map(([name, value]) => [name, data.texts[value]]);
  named.push(["answer", right ? "right" : "wrong"]);
  return { title: data.texts[title], facets: new Map(named), pictures, lines, albums };
});
const filters = new Map();
let chosen = [];
let place = 0;
let albumsOpen = false;

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function figure([picture, caption, right]) {
  const text = data.texts[caption];
  const image = picture < 0 ? [] : [element("img", { src: data.pictures[picture], alt: text })];
  const className = right === null ? "" : right ? "right" : "wrong";
  return element("figure", { className }, ...image, element("figcaption", { textContent: text }));
}

function album(index) {
  const [title, pictures] = data.albums[index];
  const figures = element("div", { className: "pictures" }, ...pictures.map(figure));
  return element("div", {}, element("h3", { textContent: title }), figures);
}

function show() {
  const nothing = { title: "Nothing matches", facets: new Map(), pictures: [], lines: [], albums: [] };
  const { title, facets, pictures, lines, albums } = chosen[place] ?? nothing;
  byId("position").textContent = `${chosen.length && place + 1} of ${chosen.length}`;
  byId("title").textContent = [title, ...facets.values()].join(" \u00b7 ");
  byId("pictures").replaceChildren(...pictures.map(figure));
  byId("lines").replaceChildren(...lines.map((at) => element("p", { textContent: data.texts[at] })));
  byId("more").hidden = !albums.length || !data.pictures.length;
  byId("more").setAttribute("aria-expanded", albumsOpen);
  byId("albums").replaceChildren(...(albumsOpen ? albums.map(album) : []));
}

function filter() {
  const set = [...filters].filter(([, select]) => select.selectedIndex > 0);
  chosen = exhibits.filter((each) => set.every(([name, select]) => each.facets.get(name) === select.value));
  place = 0;
  show();
}

function step(by) {
  place = Math.max(0, Math.min(chosen.length - 1, place + by));
  show();
}

function toggleAlbums() {
  albumsOpen = !albumsOpen;
  show();
}

function nextAnswer() {
  const select = filters.get("answer");
  select.selectedIndex = (select.selectedIndex + 1) % select.length;
  filter();
}

const natural = new Intl.Collator("en", { numeric: true }).compare;
for (const name of new Set(exhibits.flatMap((each) => [...each.facets.keys()]))) {
  const seen = new Set(exhibits.map((each) => each.facets.get(name)).filter(Boolean));
  const values = name === "answer" ? ["wrong", "right"] : [...seen].sort(natural);
  const options = values.map((value) => new Option(value, value));
  const select = element("select", { name, onchange: filter }, new Option("all", ""), ...options);
  if (name === "answer" && seen.has("wrong")) select.value = "wrong";
  filters.set(name, select);
  byId("filters").append(element("label", {}, `${name} `, select), " ");
}

byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("more").onclick = byId("pictures").onclick = toggleAlbums;
document.addEventListener("keydown", (event) => {
  const actions = { arrowleft: () => step(-1), arrowright: () => step(1), w: nextAnswer, enter: toggleAlbums };
  const action = actions[event.key.toLowerCase()];
  const pressesControl = event.key === "Enter" && event.target.matches("button, summary, select");
  if (!action || pressesControl || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
  byId("controls").scrollIntoView({ block: "start" });
});
filter();
