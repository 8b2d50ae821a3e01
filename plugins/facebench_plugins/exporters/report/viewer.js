"use strict";
// Users' text goes into the page through textContent only.
const data = JSON.parse(document.getElementById("data").textContent);
const exhibits = data.exhibits.map(([title, facets, answer, pictures, lines, albums, among]) => {
  const named = Object.entries(facets).map(([name, value]) => [name, data.texts[value]]);
  named.push(["answer", data.texts[answer]]);
  return { title: data.texts[title], facets: new Map(named), pictures, lines, albums, among };
});
const filters = new Map();
let chosen = [];
let place = 0;
let albumsOpen = false;
let picked = false;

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
  // The history keeps the choice, so that Back returns to it.
  history.replaceState({ values: [...filters.values()].map((select) => select.value), place }, "");
}

function matches(exhibit, except) {
  return [...filters].every(([name, { value }]) => !value || name === except || exhibit.facets.get(name) === value);
}

// Of many pairs, only the most telling are in the page.
function extent() {
  const kinds = new Map(chosen.map((each) => [JSON.stringify([...each.facets]), each.among]));
  const total = [...kinds.values()].reduce((sum, among) => sum + among, 0);
  const words = { wrong: "The worst", right: "The surest" }[filters.get("answer").value] ?? "The clearest";
  return total > chosen.length ? `${words} ${chosen.length} of ${total.toLocaleString("en")}` : "";
}

// Show what the menus allow, and this exhibit if it is among that.
function filter(wanted) {
  chosen = exhibits.filter((each) => matches(each));
  place = Math.max(chosen.indexOf(wanted), 0);
  byId("extent").textContent = extent();
  show();
}

// Stay on a probe, under conditions as like the present ones as can be, even if its answer changes.
function follow(title) {
  const now = chosen[place]?.facets ?? new Map();
  const likeness = (each) => [...each.facets].filter(([name, value]) => name !== "answer" && now.get(name) === value).length;
  const own = exhibits.filter((each) => each.title === title && matches(each, "answer"));
  const [best] = own.sort((a, b) => likeness(b) - likeness(a) || matches(b) - matches(a));
  if (best && !matches(best)) filters.get("answer").value = "";
  filter(best);
  return best;
}

function menuChanged(name) {
  // These choose other probes, or other claims. The rest change how the same probe is treated.
  if (["answer", "decision", "group"].includes(name)) return filter(chosen[place]);
  // Until the reader has picked a probe, a menu of methods lists that method's mistakes.
  if (name === "perturb" || picked) return follow(chosen[place]?.title);
  filter();
}

function find() {
  const text = byId("find").value.trim().toLowerCase();
  const titles = text ? names.filter((name) => name.toLowerCase().includes(text)) : [];
  const title = titles.find((name) => name.toLowerCase() === text) ?? titles[0];
  byId("find").setAttribute("aria-invalid", Boolean(text) && !title);
  if (!title) return;
  picked = true;
  if (follow(title)) return;
  for (const name of ["group", "decision"]) if (filters.has(name)) filters.get(name).value = "";
  follow(title);
}

function step(by) {
  place = Math.max(0, Math.min(chosen.length - 1, place + by));
  picked = true;
  show();
}

function openAlbums(open) {
  albumsOpen = open;
  show();
}

function nextAnswer() {
  const select = filters.get("answer");
  select.selectedIndex = (select.selectedIndex + 1) % select.length;
  filter();
}

// Numbers compare by value, so that 0.05 comes before 0.1.
function natural(a, b) {
  const [one, other] = [a, b].map((text) => (text === "none" ? [""] : text.split(/(\d+(?:\.\d+)?)/)));
  const at = one.findIndex((part, index) => part !== other[index]);
  if (at < 0 || at >= other.length) return one.length - other.length;
  return at % 2 ? one[at] - other[at] : one[at].localeCompare(other[at], "en");
}

const names = [...new Set(exhibits.map((each) => each.title))].sort(natural);
byId("names").append(...names.map((name) => new Option(name)));
for (const name of new Set(exhibits.flatMap((each) => [...each.facets.keys()]))) {
  const seen = new Set(exhibits.map((each) => each.facets.get(name)).filter(Boolean));
  const values = name === "answer" ? new Set(["wrong", "right", ...seen]) : [...seen].sort(natural);
  const options = [...values].map((value) => new Option(value, value));
  const properties = { name, autocomplete: "off", onchange: () => menuChanged(name) };
  const select = element("select", properties, new Option("all", ""), ...options);
  if (name === "answer" && seen.has("wrong")) select.value = "wrong";
  filters.set(name, select);
  byId("filters").append(element("label", {}, `${data.menus[name] ?? name} `, select), " ");
}

byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("more").onclick = byId("pictures").onclick = () => openAlbums(!albumsOpen);
byId("find").oninput = find;
document.addEventListener("keydown", (event) => {
  const anywhere = { enter: () => openAlbums(true), escape: () => openAlbums(false) };
  const unlessTyping = { arrowleft: () => step(-1), arrowright: () => step(1), w: nextAnswer };
  const key = event.key.toLowerCase();
  const action = anywhere[key] ?? (event.target.matches("input") ? null : unlessTyping[key]);
  const pressesControl = key === "enter" && event.target.matches("summary, #more");
  if (!action || pressesControl || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
  byId("controls").scrollIntoView({ block: "start" });
});

function restore(state) {
  [...filters.values()].forEach((select, at) => (select.value = state?.values[at] ?? select.value));
  filter();
  place = Math.min(state?.place ?? 0, Math.max(chosen.length - 1, 0));
  show();
}

restore(history.state);
// A browser may put back the menus' values by itself, after this script has run.
addEventListener("pageshow", () => restore(history.state));
