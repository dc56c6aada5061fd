"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const number = (value) => value.toLocaleString("en");
const pickers = [...document.querySelectorAll("select.size")];

// The list of tokens. Rows are made only as the reader scrolls to them.
const BATCH = 100;
const fold = (text) => text.normalize("NFKC").toLowerCase();  // As a normalising base does: ， finds the comma.
const folded = data.texts.map(fold);
const fragments = new Set(data.fragments);
const sizes = Object.keys(data.sizes).sort((a, b) => a - b);
const list = document.querySelector(".list");
const hasParts = !$("parts").hidden;
let shown, matches;  // The columns of the chosen size, and places in them.

function chip(text, kind) {
  const span = document.createElement("span");
  span.textContent = text.replaceAll(" ", "␣");
  span.className = kind;
  return span;
}

function firstSize(rank) {
  const specials = data.texts.length - data.learned;
  return Number(sizes.find((size) => rank >= data.learned || rank < data.sizes[size].ranks.length - specials));
}

function showMore() {
  const done = $("rows").rows.length;
  for (const at of matches.slice(done, done + BATCH)) {
    const rank = shown.ranks[at];
    const row = $("rows").insertRow();
    const [id, token, parts, since, count] = [0, 1, 2, 3, 4].map(() => row.insertCell());
    token.className = parts.className = "tokens";
    parts.hidden = !hasParts;
    since.hidden = sizes.length === 1;
    id.append(shown.ids[at]);
    token.append(chip(data.texts[rank], "new"));
    if (rank >= data.learned) token.append(chip("special", "remark"));
    if (fragments.has(rank)) token.append(chip("fragment", "remark"));
    const names = data.parts[rank].map((part) => data.names[part]);
    parts.append(...names.map((name) => (name === null ? chip("unknown", "unknown") : chip(name, ""))));
    since.append(number(firstSize(rank)));
    count.append(number(shown.uses[at]));
  }
}

function search() {
  const query = fold($("search").value.replaceAll("␣", " ")).replace(/(?<=\S)\s+$/, "");
  const order = $("order").value;
  const id = /^\s*\d+$/.test(query) ? Number(query) : null;
  shown = data.sizes[pickers[0].value];
  const { ranks, ids, uses } = shown;
  const learned = (at) => ranks[at] < data.learned;
  const wanted = {
    rare: (at) => learned(at) && uses[at] > 0 && uses[at] < data.rare,
    unused: (at) => learned(at) && uses[at] === 0,
  }[order];
  const weight = { uses: (at) => uses[at], length: (at) => folded[ranks[at]].length }[order] ?? (() => 0);
  matches = [...ranks.keys()].filter(
    (at) => (folded[ranks[at]].includes(query) || ids[at] === id) && (!wanted || wanted(at)),
  );
  matches.sort((a, b) => fragments.has(ranks[a]) - fragments.has(ranks[b]) || weight(b) - weight(a));
  $("found").textContent = `${number(matches.length)} of ${number(ranks.length)} tokens`;
  $("rows").replaceChildren();
  list.scrollTop = 0;
  showMore();
}

function pick(size) {
  for (const picker of pickers) picker.value = size;
  for (const part of document.querySelectorAll("[data-size]")) part.hidden = part.dataset.size !== size;
  search();
}

$("search").oninput = $("order").onchange = search;
list.onscroll = () => list.scrollTop + 2 * list.clientHeight > list.scrollHeight && showMore();
for (const picker of pickers) picker.onchange = () => pick(picker.value);
pick(pickers[0].value);
// After Back, the browser puts the controls back as they were once this script has run, and sends them no event.
window.onpageshow = () => setTimeout(() => pick(pickers[0].value));

// The figures of the point of the curve under the pointer. Measured points attract it.
$("plot").onpointermove = $("plot").onpointerdown = (event) => {
  const box = $("plot").getBoundingClientRect();
  const cursor = $("cursor");
  const { right, top } = cursor.dataset;
  const distance = ([added, , kind]) =>
    Math.abs(box.left + (added / right) * box.width - event.clientX) - (kind === "measured" ? 8 : 0);
  const [added, tokens, kind, parameters] = data.curve.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  cursor.setAttribute("cx", `${(100 * added) / right}%`);
  cursor.setAttribute("cy", `${100 - (100 * tokens) / top}%`);
  cursor.setAttribute("visibility", "visible");
  const cost = parameters ? `, ${number(parameters)} parameters` : "";
  $("readout").textContent = `${number(tokens)} at ${number(added)} (${kind}${cost})`;
};
