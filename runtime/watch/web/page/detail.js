// One source's scores, timeline and events. A recording plays from wherever they are clicked.
import { address, element, fill, find, minutes, moment, percent, setText, span } from "./common.js";
import { shownAlone, tiles } from "./wall.js";

const canvas = find("#timeline canvas");
let player = null;

function play(name, time) {
  const view = find(".view", tiles.get(name));
  const still = () => element("img", { className: "player", alt: "", src: address("picture.jpg", { source: name, at: player.time, width: 1280 }) });
  if (player?.node.parentNode !== view) {
    player?.node.remove();
    const node = element("video", { className: "player", controls: true, muted: true, playsInline: true });
    // What a browser cannot play is shown a frame at a time.
    node.onerror = node.onloadedmetadata = () => {
      if (!node.videoWidth && player?.node === node) node.replaceWith(player.node = still());
    };
    node.src = address("recording", { source: name });
    view.append(node);
    player = { node };
  }
  player.time = time;
  if (player.node.play) {
    player.node.currentTime = time;
    player.node.play().catch(() => {});
  } else {
    player.node.replaceWith(player.node = still());
  }
}

function scoreRows(decision, activities) {
  const rows = activities.map(([name, colour]) => {
    const bar = element("i"), score = percent(decision.scores[name] ?? 0);
    bar.style.setProperty("--colour", colour);
    bar.style.setProperty("--score", score);
    return element("li", {}, element("span", {}, name), element("span", {}, score), bar);
  });
  return [...(decision.zone ? [element("h3", {}, decision.zone)] : []), element("ul", {}, ...rows)];
}

function showTimeline(source, colours, seconds) {
  const points = source.timeline ?? [], last = points.at(-1)?.[0] ?? 0;
  // A live timeline runs on while the source is silent, so the silence shows as a gap.
  const end = source.live ? last + (source.age > 1 ? source.age : 0) : Math.max(source.duration, last, 1);
  const start = source.live ? end - seconds : 0, pen = canvas.getContext("2d");
  const x = (time) => Math.round((canvas.width * (time - start)) / (end - start));
  const usual = points.length > 1 ? points[1][0] - points[0][0] : 0.4;
  pen.clearRect(0, 0, canvas.width, canvas.height);
  points.forEach(([time, activity, confidence], index) => {
    const next = points[index + 1]?.[0] ?? time + usual;
    if (activity === null) return;
    pen.fillStyle = colours.get(activity);
    pen.fillRect(x(time), canvas.height * (1 - confidence), x(source.live ? Math.min(next, time + 2) : next) - x(time), canvas.height);
  });
  const [left, right] = find("#timeline p").children, playhead = find("#playhead");
  setText(left, source.live ? "a minute ago" : "0:00");
  setText(right, source.live ? "now" : minutes(end));
  playhead.hidden = !player;
  if (player) playhead.style.left = `${(100 * (player.node.currentTime ?? player.time)) / end}%`;
  canvas.onclick = source.live ? null : (event) => play(source.name, (end * event.offsetX) / canvas.clientWidth);
}

function eventRow(event, source, colours, isOffline) {
  const dot = element("i");
  dot.style.background = colours.get(event.activity);
  return element("li", {}, element("button", { disabled: source.live || isOffline, onclick: () => play(source.name, event.start) },
    dot, element("span", {}, event.zone ? `${event.activity}, ${event.zone}` : event.activity),
    element("time", {}, event.clock ? moment(event.clock) : minutes(event.start)),
    element("small", {}, event.end === null ? "now" : span(event.end - event.start))));
}

export function showDetail(state, isOffline) {
  const source = shownAlone(state), colours = new Map(state.activities);
  find("#detail").hidden = !source;
  if (player && (!source || !tiles.get(source.name).contains(player.node))) {
    player.node.remove();
    player = null;
  }
  if (!source) return;
  const decisions = source.status === "running" && !isOffline ? source.decisions : [];
  const events = source.live ? [...source.events ?? []].reverse() : source.events ?? [];
  find("#back").hidden = state.sources.length === 1;
  fill(find("#scores"), decisions, () => decisions.flatMap((one) => scoreRows(one, state.activities)));
  const people = `${decisions.reduce((sum, one) => sum + one.people, 0)} people`;
  const lag = source.live ? ` · ${Math.round(1000 * decisions[0]?.latency)} ms · ${source.skipped} skipped` : "";
  setText(find("#figures"), decisions.length ? people + lag : "");
  fill(find("#events"), [source.name, isOffline, events], () => events.map((one) => eventRow(one, source, colours, isOffline)));
  showTimeline(source, colours, state.span);
}

find("#back").onclick = () => { location.hash = ""; };
