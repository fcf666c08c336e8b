// The list of past alarms.
import { address, ask, element, fill, find, moment, percent, place, setText, showText, span } from "./common.js";

const PAGE = 40, MOST = 1000;
const filters = find("#filters"), list = find("#alarms"), rows = new Map();
export const shared = { listed: [], activities: [], open: () => {}, changed: () => {} };
let loaded = null, isLoading = false, limit = PAGE, from = null, version = 0;

export function describe(alarm) {
  const length = alarm.end ? span((new Date(alarm.end) - new Date(alarm.start)) / 1000) : "going on";
  return `${moment(alarm.start)} · ${length} · ${percent(alarm.confidence)}`;
}

export async function review(alarm, verdict, actual = null) {
  try {
    Object.assign(alarm, await ask(`alarms/${alarm.id}/review`, {}, {
      method: "PUT",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ review: verdict, actual }),
    }));
    return true;
  } catch (error) {
    alert(`The review was not saved. ${error.name === "Error" ? error.message : "groupact is not answering."}`);
    return false;
  }
}

function row(alarm) {
  const mark = (verdict, sign) => element("button", {
    className: verdict, ariaLabel: verdict, title: verdict, ariaPressed: alarm.review === verdict,
    onclick: () => review(alarm, alarm.review === verdict ? null : verdict),
  }, sign);
  const picture = alarm.snapshot ? { src: address(`alarms/${alarm.id}/snapshot`) } : {};
  const was = alarm.review === "wrong" && alarm.actual ? ` → ${alarm.actual}` : "";
  return element("li", { className: alarm.end ? alarm.review ?? "unreviewed" : "ongoing" },
    element("button", { className: "open", onclick: () => shared.open(alarm.id) },
      element("img", { loading: "lazy", alt: "", ...picture }),
      element("span", {}, element("strong", {}, alarm.activity + was), element("span", {}, place(alarm)), element("small", {}, describe(alarm)))),
    mark("right", "✓"), mark("wrong", "✗"));
}

function offer(select, names) {
  for (const name of names) {
    if (![...select.options].some((option) => option.value === name)) select.add(new Option(name, name));
  }
}

async function load(state) {
  const { before, ...chosen } = Object.fromEntries(new FormData(filters));
  const query = { ...chosen, before: before && new Date(before).toISOString(), ...from, limit };
  const stored = await ask("alarms", query), ids = new Set(stored.map((alarm) => alarm.id));
  shared.listed = [...state.alarms.unsaved.filter((alarm) => !ids.has(alarm.id)).reverse(), ...stored];
  const keys = shared.listed.map((alarm) => JSON.stringify(alarm));
  for (const key of rows.keys()) if (!keys.includes(key)) rows.delete(key);
  keys.forEach((key, index) => rows.has(key) || rows.set(key, row(shared.listed[index])));
  fill(list, keys, () => keys.map((key) => rows.get(key)));
  showText(find("#empty"), keys.length ? "" : "No alarms.");
  find("#older").hidden = stored.length < limit;
  shared.changed();
}

export async function showAlarms(state) {
  find("aside").hidden = !state.alarms;
  if (!state.alarms) return;
  const { unreviewed, recent, revision, unsaved } = state.alarms;
  shared.activities = state.activities.map(([name]) => name);
  offer(filters.camera, state.sources.map((source) => source.name));
  setText(find("#next"), unreviewed ? `Review ${unreviewed.toLocaleString()}` : "All reviewed");
  Object.assign(find("#next"), { disabled: !unreviewed, onclick: () => shared.open(recent[0][0]) });
  const wanted = JSON.stringify([state.instance, revision, unsaved, version, new Date().toDateString()]);
  if (wanted === loaded || isLoading) return;
  isLoading = true;
  try {
    await load(state);
    const names = loaded?.includes(state.instance) ? {} : await ask("alarms/names");
    offer(filters.camera, names.camera ?? []);
    offer(filters.activity, [...names.activity ?? [], ...shared.listed.map((alarm) => alarm.activity)]);
    loaded = wanted;
  } catch (error) {
    showText(find("#empty"), `The list is not up to date. ${error.message}`);
  }
  isLoading = false;
}

filters.onchange = () => { [limit, from] = [PAGE, null]; version++; };
filters.onsubmit = (event) => event.preventDefault();
find("#older").onclick = () => {
  if (limit < MOST) {
    limit += PAGE;
  } else {  // begin again from the last one, and say so in the filter
    const last = shared.listed.at(-1), local = new Date(last.start) - 60_000 * (new Date(last.start).getTimezoneOffset() - 1);
    filters.before.value = new Date(local).toISOString().slice(0, 16);
    [limit, from] = [PAGE, { before: last.start, before_id: last.id }];
  }
  version++;
};
