// Every camera at a glance.
import { address, fill, find, minutes, moment, percent, setText, span } from "./common.js";
import { openAlarm } from "./review.js";

const LATE_SECONDS = 3, CAPTION = 30, GAP = 8;
const TROUBLES = {
  waiting: "Connecting", queued: "Waiting its turn", lost: "Connection lost", silent: "No answers",
  frozen: "Frozen picture", black: "Black picture", failed: "Failed",
};
const wall = find("#wall");
export const tiles = new Map();
let instance = null;

export const focused = () => new URLSearchParams(location.hash.slice(1)).get("camera");

export function shownAlone(state) {
  return state.sources.length === 1 ? state.sources[0] : state.sources.find((one) => one.name === focused());
}

function newTile(name) {
  const tile = find("#tile").content.firstElementChild.cloneNode(true), picture = find("img", tile);
  find("h2", tile).textContent = find("h2", tile).title = tile.dataset.name = name;
  tile.onclick = () => { location.hash = new URLSearchParams({ camera: name }); };
  tile.onkeydown = (event) => event.key === "Enter" && event.target === tile && tile.click();
  picture.onload = () => { picture.hidden = false; tile.behindSince = null; };
  picture.onerror = () => { picture.hidden = true; tile.wanted = null; };
  return tile;
}

function showPicture(tile, source) {
  const picture = find("img", tile), width = tile.clientWidth * devicePixelRatio > 700 ? 1280 : 480;
  const wanted = address("picture.jpg", { source: source.name, width, frame: source.decisions[0].frame });
  const box = tile.getBoundingClientRect(), isInView = box.width && box.bottom > 0 && box.top < innerHeight;
  if (wanted === tile.wanted) return;
  tile.behindSince ??= Date.now();
  if (isInView && !document.hidden && (picture.complete || Date.now() - tile.requestedAt > 10_000)) {
    [tile.wanted, tile.requestedAt, picture.src] = [wanted, Date.now(), wanted];
  }
}

function trouble(tile, source, isOffline) {
  const age = source.age === null || !source.live ? "" : `Last answer ${span(source.age)} ago.`;
  if (source.status === "finished") return null;
  if (isOffline && source.status !== "failed") return ["Not live", ""];
  if (source.status === "frozen" || source.status === "black") return [TROUBLES[source.status], "It raises no alarms."];
  if (source.status === "waiting" && source.reason) return ["No connection", source.reason];
  if (source.status !== "running") return [TROUBLES[source.status], [source.reason, age].filter(Boolean).join("\n")];
  const lag = source.age + (source.decisions[0].latency ?? 0);
  if (source.live && lag > source.period + LATE_SECONDS) return [`${span(lag)} behind`, ""];
  return Date.now() - (tile.behindSince ?? Infinity) > 1000 * LATE_SECONDS ? ["Picture is late", ""] : null;
}

function showTile(tile, source, state, isOffline) {
  const ongoing = isOffline ? [] : state.alarms?.ongoing.filter((alarm) => alarm.camera === source.name) ?? [];
  const waiting = state.alarms?.recent.find(([, camera]) => camera === source.name);
  if (source.decisions.length && !isOffline) showPicture(tile, source);
  if (!source.decisions.length) find("img", tile).hidden = true;
  const words = trouble(tile, source, isOffline), flag = find(".flag", tile);
  tile.dataset.status = source.status;
  tile.classList.toggle("stale", Boolean(words));
  tile.classList.toggle("alarm", ongoing.length > 0);
  setText(find(".trouble strong", tile), words?.[0] ?? "");
  setText(find(".trouble span", tile), words?.[1] ?? "");
  // An alarm marks its camera until somebody has reviewed it.
  const [id, , activity, start] = ongoing.length ? [ongoing[0].id, null, ongoing[0].activity] : waiting ?? [];
  flag.hidden = !id;
  flag.onclick = (event) => { event.stopPropagation(); openAlarm(id); };
  if (id) setText(flag, start ? `${activity} · ${moment(start)}` : activity);
  const surest = source.decisions.reduce((a, b) => (b.confidence > a.confidence ? b : a), source.decisions[0]);
  const answer = surest?.activity ? `${surest.activity} ${percent(surest.confidence)}` : "nobody in view";
  const caption = source.status === "finished" ? "finished" : source.live ? answer : `${minutes(surest?.time ?? 0)} · ${answer}`;
  setText(find(".activity", tile), words ? "" : caption);
}

// As many columns as make the pictures largest with all of them on the screen.
function arrange(count) {
  const width = (columns) => Math.min(
    (wall.clientWidth - GAP * (columns - 1)) / columns,
    ((wall.clientHeight + GAP) / Math.ceil(count / columns) - GAP - CAPTION) * 16 / 9);
  const options = Array.from({ length: Math.min(count, 6) }, (_, index) => index + 1);
  const columns = options.reduce((best, one) => (width(one) > width(best) ? one : best), 1);
  wall.style.setProperty("--columns", columns);
}

export function showWall(state, isOffline) {
  const names = state.sources.map((source) => source.name), alone = shownAlone(state);
  for (const name of tiles.keys()) if (state.instance !== instance || !names.includes(name)) tiles.delete(name);
  instance = state.instance;
  for (const name of names) if (!tiles.has(name)) tiles.set(name, newTile(name));
  fill(wall, [instance, names], () => names.map((name) => tiles.get(name)));
  document.body.classList.toggle("alone", Boolean(alone));
  arrange(alone ? 1 : names.length);
  for (const source of state.sources) {
    tiles.get(source.name).hidden = Boolean(alone) && source !== alone;
    showTile(tiles.get(source.name), source, state, isOffline);
  }
}
