"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const number = (value) => value.toLocaleString("en");
const pickers = [...document.querySelectorAll("select.size")];

// The list of tokens. Rows are made only as the reader scrolls to them.
const BATCH = 100;
const folded = data.texts.map((text) => text.toLowerCase());
const list = document.querySelector(".list");
const hasParts = !list.querySelector("th[hidden]");
let uses, matches;

function chip(text, kind) {
  const span = document.createElement("span");
  span.textContent = text.replaceAll(" ", "␣");
  span.className = kind;
  return span;
}

function showMore() {
  const shown = $("rows").rows.length;
  for (const rank of matches.slice(shown, shown + BATCH)) {
    const row = $("rows").insertRow();
    const [id, token, parts, count] = [0, 1, 2, 3].map(() => row.insertCell());
    token.className = parts.className = "tokens";
    parts.hidden = !hasParts;
    id.append(data.ids[rank]);
    token.append(chip(data.texts[rank], "new"));
    parts.append(...data.parts[rank].map((part) => chip(data.names[part], "")));
    if (!data.parts[rank].length) parts.append(chip("unknown", "unknown"));
    count.append(number(uses[rank]));
  }
}

function search() {
  const query = $("search").value.toLowerCase().replaceAll("␣", " ");
  const order = $("order").value;
  const id = /^\d+$/.test(query) ? Number(query) : null;
  const wanted = { rare: (count) => count > 0 && count < data.rare, unused: (count) => count === 0 }[order];
  const size = { uses: (rank) => uses[rank], length: (rank) => folded[rank].length }[order];
  uses = data.uses[pickers[0].value];
  matches = [...uses.keys()].filter(
    (rank) => (folded[rank].includes(query) || data.ids[rank] === id) && (!wanted || wanted(uses[rank])),
  );
  if (size) matches.sort((a, b) => size(b) - size(a));
  $("found").textContent = `${number(matches.length)} of ${number(uses.length)} tokens`;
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
