"use strict";
// Only one page of rows is ever in the document, so the table stays quick at any length.
const PAGE = 25;
const STATUSES = ["failed", "undetermined", "acceptable", "excellent", "constant"];
const INFINITE = { inf: Infinity, "-inf": -Infinity };

const byId = (id) => document.getElementById(id);
const { columns, numeric } = JSON.parse(byId("data").textContent);
const names = Object.keys(columns);
const words = names.filter((name) => !numeric.includes(name));
const worstFirst = [...columns.parameter.keys()];
const searchable = worstFirst.map((row) => words.map((name) => columns[name][row]).join(" ").toLowerCase());
const table = byId("elements");
const kindOf = (name) => (numeric.includes(name) ? "number" : name);
let sorted = worstFirst;
let matching = sorted;
let first = 0;

function comparison(name, sign) {
  const texts = columns[name];
  if (name !== "status" && !numeric.includes(name)) {
    const collator = new Intl.Collator("en", { numeric: true });
    return (a, b) => sign * collator.compare(texts[a], texts[b]);
  }
  const keys = texts.map((text) => (name === "status" ? STATUSES.indexOf(text) : (INFINITE[text] ?? Number(text))));
  // NaN goes last in either direction.
  return (a, b) => isNaN(keys[a]) - isNaN(keys[b]) || sign * ((keys[a] > keys[b]) - (keys[a] < keys[b]));
}

function sortBy(name, header) {
  const descending = header.getAttribute("aria-sort") === "ascending";
  for (const other of header.parentNode.children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  sorted = [...worstFirst].sort(comparison(name, descending ? -1 : 1));
  filter();
}

function filter() {
  const wanted = byId("filter").value.toLowerCase().split(/\s+/);
  matching = sorted.filter((row) => wanted.every((word) => searchable[row].includes(word)));
  show(0);
}

function show(start) {
  first = start;
  const body = table.tBodies[0];
  const rows = matching.slice(first, first + PAGE);
  body.replaceChildren();
  for (const row of rows) {
    const line = body.insertRow();
    for (const name of names) {
      const cell = line.insertCell();
      cell.textContent = columns[name][row];
      cell.className = kindOf(name);
      if (name === "status") cell.dataset.status = columns[name][row];
    }
  }
  const [from, to, all] = [first + 1, first + rows.length, matching.length].map((n) => n.toLocaleString("en"));
  byId("count").textContent = rows.length ? `${from} to ${to} of ${all}` : "No rows match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matching.length;
}

const headings = table.tHead.insertRow();
for (const name of names) {
  const header = headings.appendChild(document.createElement("th"));
  header.scope = "col";
  header.className = kindOf(name);
  header.appendChild(document.createElement("button")).textContent = name;
  header.addEventListener("click", () => sortBy(name, header));
}
byId("filter").addEventListener("input", filter);
byId("previous").addEventListener("click", () => show(first - PAGE));
byId("next").addEventListener("click", () => show(first + PAGE));
filter();
