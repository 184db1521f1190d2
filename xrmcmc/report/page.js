"use strict";
// The HTML holds the summary's first rows. This script takes over the table, and on screen shows one page of its rows,
// so that it stays quick at any length.
const PAGE = 25;
const STATUSES = ["failed", "undetermined", "acceptable", "excellent", "constant"];
const INFINITE = { inf: Infinity, "-inf": -Infinity };
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/;

const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");
const data = JSON.parse(byId("data").textContent);
const table = byId("elements");
const columns = [...table.tHead.querySelectorAll("th")].map((header, n) => {
  const name = header.textContent;
  const [kind, cells] = [data.kinds[n], data.columns[name]];
  // The levels of a factor are numbers if they all look like numbers.
  const isNumeric = kind === "number" || (kind === "run" && name !== "variant" && cells.every((text) => NUMBER.test(text)));
  return { header, name, kind, cells, isNumeric };
});
const ofKind = (...kinds) => columns.filter((column) => kinds.includes(column.kind));
const worstFirst = [...columns[0].cells.keys()];
// What the reader has chosen. The history keeps it, so that it is there again after Back or a reload.
const view = { filter: "", sort: -1, descending: false, first: 0, ...history.state };
let sorted = worstFirst;
let matching = sorted;

// Sorting

function comparison({ kind, cells, isNumeric }, sign) {
  if (kind !== "status" && !isNumeric) {
    const collator = new Intl.Collator("en", { numeric: true });
    return (a, b) => sign * collator.compare(cells[a], cells[b]);
  }
  const keys = cells.map((text) => (kind === "status" ? STATUSES.indexOf(text) : (INFINITE[text] ?? Number(text))));
  // NaN goes last in either direction.
  return (a, b) => isNaN(keys[a]) - isNaN(keys[b]) || sign * ((keys[a] > keys[b]) - (keys[a] < keys[b]));
}

function sort() {
  const column = columns[view.sort];
  for (const { header } of columns) header.removeAttribute("aria-sort");
  column?.header.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
  sorted = column ? [...worstFirst].sort(comparison(column, view.descending ? -1 : 1)) : worstFirst;
}

// Filtering

// The whole names of each row, as [heading, cells]. An element also goes by the name of its variable.
const fields = ofKind("run", "name", "status").map(({ name, cells }) => [name, cells]);
fields.push(...ofKind("name").map(({ name, cells }) => [name, cells.map((label) => label.split("[")[0])]));
const lowered = fields.map(([name, cells]) => [name, cells.map((text) => text.toLowerCase())]);
const worded = ofKind("run", "name", "status", "text");
const searchable = worstFirst.map((row) => worded.map(({ cells }) => cells[row]).join(" ").toLowerCase());

// A test for the rows that have this whole name, if any do. Case counts where it tells two names apart.
function named(word, heading) {
  for (const [among, wanted] of [[fields, word], [lowered, word.toLowerCase()]]) {
    const holders = among.filter(([name, cells]) => (heading ?? name) === name && cells.includes(wanted));
    if (holders.length) return (row) => holders.some(([, cells]) => cells[row] === wanted);
  }
}

function fits(text, parts) {
  if (parts.length === 1) return text === parts[0];
  if (!text.startsWith(parts[0])) return false;
  let at = parts[0].length;
  for (const part of parts.slice(1, -1)) {
    at = text.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return text.slice(at).endsWith(parts.at(-1));
}

function wildcard(pattern, heading) {
  const parts = pattern.toLowerCase().split("*");
  const among = lowered.filter(([name]) => (heading ?? name) === name);
  return (row) => among.some(([, cells]) => fits(cells[row], parts));
}

function testOf(word) {
  const whole = named(word);
  if (whole) return whole;
  if (/^-./.test(word) && !/^--/.test(word)) {
    const test = testOf(word.slice(1));
    return (row) => !test(row);
  }
  const [heading] = fields.find(([name]) => word.startsWith(`${name}=`)) ?? [];
  if (heading !== undefined) {
    const value = word.slice(heading.length + 1);
    return named(value, heading) ?? wildcard(value || "*", heading);
  }
  const part = word.toLowerCase();
  return word.includes("*") ? wildcard(word) : (row) => searchable[row].includes(part);
}

function filter() {
  const text = view.filter.trim();
  // Quotation marks keep a name with spaces together. A comma may follow a word, as in "prior=wide, n=10".
  const words = (text.match(/("[^"]*"?|[^\s"])+/g) ?? []).map((word) => word.replace(/,$|"/g, ""));
  const whole = text && named(text);
  const tests = whole ? [whole] : words.filter(Boolean).map(testOf);
  matching = sorted.filter((row) => tests.every((test) => test(row)));
}

// Showing and printing

function fill(rows) {
  const body = document.createElement("tbody");
  const runs = ofKind("run");
  for (const row of rows) {
    const line = body.appendChild(document.createElement("tr"));
    for (const { kind, cells } of columns) {
      const cell = line.insertCell();
      cell.textContent = cells[row];
      cell.className = kind;
      if (kind === "status") cell.dataset.status = cells[row];
      if (kind === "name" && runs.length) cell.dataset.run = runs.map((run) => run.cells[row]).join(", ");
    }
  }
  table.tBodies[0].replaceWith(body);
}

function remember() {
  try {
    history.replaceState({ ...view }, "");
  } catch {
    // Some viewers allow no history, and the table works without it.
  }
}

function show(first) {
  view.first = first < matching.length ? first : 0;
  const rows = matching.slice(view.first, view.first + PAGE);
  fill(rows);
  const [from, to, all] = [view.first + 1, view.first + rows.length, matching.length].map(counted);
  byId("count").textContent = rows.length ? `${from} to ${to} of ${all}` : "No rows match";
  byId("previous").disabled = view.first === 0;
  byId("next").disabled = view.first + PAGE >= matching.length;
  remember();
}

function showForPrint() {
  const [all, found] = [worstFirst.length, matching.length].map(counted);
  const direction = view.descending ? "descending" : "ascending";
  const order = columns[view.sort] ? `sorted by ${columns[view.sort].name}, ${direction}` : "the worst first";
  const rows = view.filter.trim() ? `Filtered by “${view.filter.trim()}”: ${found} of ${all} rows` : `Rows: ${all}`;
  const isCut = matching.length > data.mostPrinted;
  const cut = isCut ? ` Only the first ${counted(data.mostPrinted)} are printed; the CSV file has them all.` : "";
  table.querySelector(".extent td").textContent = `${rows}, ${order}.${cut}`;
  fill(matching.slice(0, data.mostPrinted));
}

// Taking the table out

// A spreadsheet runs text that looks like a formula, and turns text such as 007, 1-2 or Mar1 into a number or a date.
// A leading apostrophe prevents both.
const MONTH = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?";
const NOT_TEXT = new RegExp(`^\\s*([-+=@'"#＝＋－＠]|[($€£.]*\\d|(true|false)\\s*$|(${MONTH})[-/ .]*\\d[-/ .,\\d]*$)`, "i");

function forSpreadsheet(text, isNumber) {
  const line = text.replace(/[\t\r\n]/g, " ");
  return NOT_TEXT.test(line) && !(isNumber && NUMBER.test(line)) ? `'${line}` : line;
}

// The headings and every matching row, in their present order.
function exported(separator, quoted) {
  const lines = [columns.map(({ name }) => quoted(forSpreadsheet(name)))];
  for (const row of matching) {
    lines.push(columns.map(({ cells, isNumeric }) => (isNumeric ? String : quoted)(forSpreadsheet(cells[row], isNumeric))));
  }
  return lines.map((cells) => `${cells.join(separator)}\r\n`).join("");
}

function download() {
  // Excel reads UTF-8 only after a byte order mark.
  const text = `\ufeff${exported(",", (cell) => `"${cell.replaceAll('"', '""')}"`)}`;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
  link.download = `${document.title.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 60) || "summary"}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function copy() {
  const text = exported("\t", String);
  let outcome = `Copied ${counted(matching.length)} row${matching.length === 1 ? "" : "s"}`;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served without HTTPS has only the older way.
    const give = (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault());
    document.addEventListener("copy", give);
    if (!document.execCommand("copy")) outcome = "This browser does not allow copying. Download the CSV file.";
    document.removeEventListener("copy", give);
  }
  byId("count").textContent = outcome;
}

// Starting

for (const [n, { header, name }] of columns.entries()) {
  // Chromium leaves a real button blank in the headings that it repeats on printed pages.
  const button = Object.assign(document.createElement("span"), { textContent: name, role: "button", tabIndex: 0 });
  header.replaceChildren(button);
  button.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    header.click();
  });
  header.addEventListener("click", () => {
    Object.assign(view, { sort: n, descending: view.sort === n && !view.descending });
    sort();
    filter();
    show(0);
  });
}
byId("filter").addEventListener("input", (event) => {
  view.filter = event.target.value;
  filter();
  show(0);
});
byId("previous").addEventListener("click", () => show(view.first - PAGE));
byId("next").addEventListener("click", () => show(view.first + PAGE));
byId("copy").addEventListener("click", copy);
byId("download").addEventListener("click", download);
addEventListener("beforeprint", showForPrint);
addEventListener("afterprint", () => show(view.first));
// A link within the page starts an empty entry of the history. "hashchange" comes later, when the reader may have left.
addEventListener("popstate", remember);
addEventListener("pageshow", () => (byId("filter").value = view.filter)); // A browser may have restored or cleared it.

byId("filter").value = view.filter;
byId("controls").hidden = false;
table.classList.add("scripted");
sort();
filter();
show(view.first);
