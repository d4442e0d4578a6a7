// Every result is in the page as data; only those on show become elements, and only as text.
const byId = (id) => document.getElementById(id);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const { texts, rows, repeats, tests } = JSON.parse(byId("data").textContent);
const lower = texts.map((text) => text.toLowerCase());
const cellIds = new Set(Object.keys(rows).map((cell) => cell.toLowerCase()));
const cards = new Map(all(".card").map((card) => [JSON.parse(card.dataset.cells)[0], card]));
const [TEST, METRIC] = [0, 1];
const PROBLEMS = ["failed", "unexpected-pass", "infra", "flaky"];
const ORDER = [...PROBLEMS, "expected-failure"];
const ranks = texts.map((text) => ORDER.includes(text) ? ORDER.indexOf(text) : ORDER.length);
// Among results of one outcome, changes come first and old failures last.
const ages = texts.map((change) => change === "already-failed" ? 2 : change === "" ? 1 : 0);
const results = Object.entries(rows).flatMap(([cell, found]) => found.map(
  ([name, seconds, outcome, message = 0, change = 0, shift = 0, rechecks = 0, what = TEST], n) => {
    const unit = n < tests[cell] ? "test" : texts[change] === "vanished" ? "vanished"
      : what === METRIC ? "metric" : "suite";
    return { cell, name, seconds, outcome, message, change, shift, rechecks, what, unit };
  }));
results.sort((a, b) => ranks[a.outcome] - ranks[b.outcome] || ages[a.change] - ages[b.change]);

// Each unit is counted alone, so that the total of tests is the one in the page's header.
function counted(some) {
  const count = (list, unit) => list.reduce((sum, result) => sum + (result.unit === unit), 0);
  return ["test", "vanished", "metric", "suite"].flatMap((unit) => {
    const [part, whole] = [count(some, unit), count(results, unit)];
    const numbers = (part < whole ? [part, whole] : [whole]).map((n) => n.toLocaleString("en"));
    const plural = whole === 1 || unit === "vanished" ? "" : "s";
    return part ? [`${numbers.join(" of ")} ${unit}${plural}`] : [];
  }).join(", ");
}

function address(view) {
  const given = Object.entries(view).filter(([, value]) => value !== null);
  if (!given.length) return "#all"; // At "#" the browser would scroll to the top.
  return "#" + String(new URLSearchParams(given)).replaceAll("%2F", "/").replaceAll("%3A", ":");
}

const hex = (character) => "\\x" + character.charCodeAt(0).toString(16).padStart(2, "0");

function quoted(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (/[\0-\x1f\x7f]/.test(word)) return `$'${word.replace(/[\0-\x1f\x7f'\\]/g, hex)}'`;
  return `'${word.replaceAll("'", `'"'"'`)}'`;
}

function add(parent, tag, className, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  child.textContent = text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f]/g, hex);
  return child;
}

// The line of a message that was searched for, or else its first.
function brief(message, terms) {
  const lines = message.split("\n");
  return linesWith(terms, lines)[0] ?? lines[0];
}

function drawSummary(item, result, terms) {
  const line = add(item, "summary", "");
  const mark = (word, tone = word) => { add(line, "span", "mark", word).dataset.is = tone; };
  const outcome = texts[result.outcome];
  mark(outcome);
  add(line, "b", "", result.name || "the whole suite");
  const change = texts[result.change], isOld = change === "already-failed";
  if (change && !isOld) mark(change, outcome === "rehearsed" ? outcome : undefined);
  if (result.shift) add(line, "span", isOld ? "since" : "dim shift", texts[result.shift]);
  if (result.message) add(line, "span", "dim brief", brief(texts[result.message], terms));
  const facts = [result.seconds && `${result.seconds} s`, cards.get(result.cell)?.dataset.gpu];
  add(line, "span", "where", [...facts, result.cell].filter(Boolean).join(" · "));
}

function drawLogs(item, result) {
  const card = cards.get(result.cell);
  const troubled = ranks[result.outcome] < ORDER.length || texts[result.change] === "regressed";
  if (!card || !troubled) return;
  for (const log of all(result.rechecks ? ".log" : ".log:not(.recheck)", card)) {
    item.appendChild(log.cloneNode(true)).open = item.open && !log.matches(".recheck");
  }
}

function drawCommand(item, { cell, name, what }) {
  if (!repeats[cell]) return;
  const test = what === TEST && name ? ` --test${name[0] === "-" ? "=" : " "}${quoted(name)}` : "";
  const command = add(item, "div", "command");
  add(command, "code", "", repeats[cell] + test);
  add(command, "button", "copy", "Copy");
}

function draw(result, terms, open) {
  const item = add(byId("rows"), "details", "item");
  item.open = open;
  drawSummary(item, result, terms);
  if (result.message) add(item, "pre", "message", texts[result.message]);
  if (result.rechecks) add(item, "p", "rechecks", texts[result.rechecks]);
  drawLogs(item, result);
  drawCommand(item, result);
  const link = add(add(item, "p", ""), "a", "link", "Link to this result");
  link.href = address({ cell: result.cell, test: result.name });
}
