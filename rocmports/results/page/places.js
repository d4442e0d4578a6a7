// A new view starts at the top. Back, and the link to the overview, return to where the reader was.
// The browser cannot do that itself, since the rows are drawn again after it has scrolled.
const VISITED = "visited"; // The state of each entry in the history that has been on show.
const places = new Map();
history.scrollRestoration = "manual";

const linkedSection = () => byId(location.hash.slice(1));

function leave(key) {
  const items = [...byId("rows").children];
  const focused = items.indexOf(document.activeElement.closest(".item"));
  places.set(key, { top: scrollY, open: items.map((item) => item.open), focused });
}

function arrive(key) {
  const place = history.state === VISITED || key === "" ? places.get(key) : undefined;
  history.replaceState(VISITED, "");
  const items = [...byId("rows").children];
  items.forEach((item, n) => { item.open = place?.open[n] ?? item.open; });
  scrollTo(0, place?.top ?? 0);
  const focused = items[place?.focused]?.querySelector("summary") ?? document.querySelector("main");
  if (key !== "" || place?.focused >= 0) focused.focus({ preventScroll: true });
  if (!place) linkedSection()?.scrollIntoView();
}
