"use strict";
// Every result is in the page as data; only those on show become elements, and only as text.
document.documentElement.className = "script";
const PAGE = 100;
const ORDER = ["failed", "unexpected-pass", "flaky", "expected-failure"];
const byId = (id) => document.getElementById(id);
const { texts, rows, repeats } = JSON.parse(byId("data").textContent);
const lower = texts.map((text) => text.toLowerCase());
const results = Object.entries(rows).flatMap(([cell, found]) =>
  found.map(([name, outcome, change, seconds, message]) => (
    { cell, name, outcome, change, seconds, message }
  )));
const isMetric = (result) => /^-?\d/.test(texts[result.outcome]);
const ranks = texts.map((text) => ORDER.includes(text) ? ORDER.indexOf(text) : ORDER.length);
results.sort((a, b) => ranks[a.outcome] - ranks[b.outcome]);
let matching = [];

const hex = (character) => "\\x" + character.charCodeAt(0).toString(16).padStart(2, "0");

function quoted(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (/[\0-\x1f\x7f]/.test(word)) return `$'${word.replace(/[\0-\x1f\x7f'\\]/g, hex)}'`;
  return `'${word.replaceAll("'", "'\\''")}'`;
}

function add(parent, tag, className, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  child.textContent = text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f]/g, hex);
  return child;
}

function show(result) {
  const item = add(byId("rows"), "details", "item");
  const line = add(item, "summary", "");
  const mark = (word) => { add(line, "span", "mark", word).dataset.is = word; };
  mark(texts[result.outcome]);
  add(line, "b", "", result.name || "the whole suite");
  if (texts[result.change]) mark(texts[result.change]);
  if (result.seconds) add(line, "span", "dim", `${result.seconds} s`);
  add(line, "span", "where", result.cell);
  if (texts[result.message]) add(item, "pre", "", texts[result.message]);
  if (!repeats[result.cell]) return;
  const test = result.name && !isMetric(result) ? ` --test=${quoted(result.name)}` : "";
  const command = add(item, "div", "command");
  add(command, "code", "", repeats[result.cell] + test);
  add(command, "button", "copy", "Copy");
}

function showMore() {
  const from = byId("rows").childElementCount;
  matching.slice(from, from + PAGE).forEach(show);
  byId("more").hidden = from + PAGE >= matching.length;
}

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const holds = (text) => words.every((word) => text.includes(word.startsWith("is:") ? word + " " : word));
  for (const element of document.querySelectorAll("[data-words]")) {
    element.hidden = !holds(element.dataset.words.toLowerCase() + " ");
  }
  for (const group of document.querySelectorAll(".group")) {
    group.hidden &&= !group.querySelector(".item:not([hidden])");
  }
  for (const section of document.querySelectorAll("#metrics, #failures, #idle")) {
    section.hidden = !section.querySelector("[data-words]:not([hidden])");
  }
  matching = !words.length ? results : results.filter((result) => holds(result.words ??= (
    `is:${isMetric(result) ? "metric" : lower[result.outcome]} is:${lower[result.change]} `
    + `${result.cell} ${result.name} `).toLowerCase() + lower[result.message]));
  const [some, all] = [matching.length, results.length].map((count) => count.toLocaleString("en"));
  byId("count").textContent = words.length ? `${some} of ${all}` : all;
  byId("rows").replaceChildren();
  showMore();
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest("[data-query]");
  if (link) {
    byId("filter").value = byId("filter").value === link.dataset.query ? "" : link.dataset.query;
    filter();
  } else if (target.matches(".copy")) {
    getSelection().selectAllChildren(target.previousElementSibling);
    // The Clipboard API is missing where a CI server shows the page over plain HTTP.
    if (document.execCommand("copy")) target.textContent = "Copied";
    setTimeout(() => { target.textContent = "Copy"; }, 1500);
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("filter")) {
    event.preventDefault();
    byId("filter").focus();
  }
});
byId("filter").addEventListener("input", filter);
byId("more").addEventListener("click", showMore);
filter();
