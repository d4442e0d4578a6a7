"use strict";
// The search box's syntax. A result must match every term.
const TERM = /(-(?=[^\s-]))?(?:(is|name):(?=\S))?(?:"([^"]+)"(?!\S)|(\S+))/g;

function parseSearch(q) {
  return [...q.toLowerCase().matchAll(TERM)].map(([, minus, key = "", phrase, word]) => {
    const text = phrase ?? word, exact = key === "name" || phrase !== undefined;
    const holds = exact ? whole(text) : (other) => other.includes(text);
    return { key, text, exact, holds, excludes: minus !== undefined };
  });
}

// Returns a test for `text` with no more of a word on either side: conv_ops, but not conv_ops_3d.
function whole(text) {
  const edge = (character, guard) => /\w/.test(character) ? guard : "";
  const escaped = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = new RegExp(edge(text[0], "(?<!\\w)") + escaped + edge(text.at(-1), "(?!\\w)"));
  return (other) => pattern.test(other);
}

// A whole id means that cell alone, though other ids may begin with it.
const namesCell = (term, cell) => cellIds.has(term.text) ? cell.toLowerCase() === term.text
  : term.holds(cell.toLowerCase());

function testOf(term) {
  const { key, text, holds } = term;
  if (key === "name") return (result) => holds(result.name.toLowerCase());
  if (key === "is" && text === "metric") return (result) => result.what === METRIC;
  if (key === "is" && text === "problem") return (result) => ranks[result.outcome] < PROBLEMS.length;
  if (key === "is") return (result) => lower[result.outcome] === text || lower[result.change] === text;
  const cells = new Set(Object.keys(rows).filter((cell) => namesCell(term, cell)));
  if (cellIds.has(text)) return (result) => cells.has(result.cell);
  const held = lower.map(holds);
  return (result) => cells.has(result.cell) || held[result.message] || held[result.outcome]
    || held[result.change] || holds(result.name.toLowerCase());
}

function resultsOf({ cell, test, change, terms }) {
  const checks = terms.map(testOf);
  return results.filter((result) => (cell === null || result.cell === cell)
    && (test === null || result.name === test)
    && (change === null || texts[result.change] === change)
    && checks.every((passes, n) => passes(result) !== terms[n].excludes));
}

// The same for a card, a bundle or a plot. Its `text` begins with its own "is:" term.
function matchesText(term, text, cells) {
  const found = term.key === "is" ? text.startsWith(`is:${term.text} `)
    : term.key === "" && (cells.some((cell) => namesCell(term, cell))
      || (!cellIds.has(term.text) && term.holds(text)));
  return found !== term.excludes;
}

// Returns the lines that hold all the words that were searched for, if there are any.
function linesWith(terms, lines) {
  const wanted = terms.filter(({ key, excludes }) => !key && !excludes);
  if (!wanted.length) return [];
  return lines.filter((line) => wanted.every(({ holds }) => holds(line.toLowerCase())));
}
