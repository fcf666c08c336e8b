// One alarm's clip, and the keys that judge it. The header stays in view, for the next alarm.
import { describe, review, shared } from "./alarms.js";
import { address, ask, element, fill, find, place, setText } from "./common.js";

const BEFORE_SECONDS = 5;
const dialog = find("dialog"), video = find("video", dialog);
let alarm = null;

function verdicts() {
  const others = shared.activities.filter((name) => name !== alarm.activity);
  const button = (key, className, text, verdict, actual = null) => {
    const isChosen = verdict && alarm.review === verdict && (!actual || alarm.actual === actual);
    const made = element("button", { className, ariaPressed: Boolean(isChosen), onclick: () => judge(verdict, actual) },
      text, ...(key ? [" ", element("kbd", {}, key.toUpperCase())] : []));
    made.dataset.key = key;
    return made;
  };
  return [
    button("r", "right", "✓ Right", "right"),
    button("w", "wrong", "✗ Wrong", "wrong"),
    ...(others.length > 1 ? others : []).map((name, index) => button(index < 9 ? `${index + 1}` : "", "other", `It was ${name}`, "wrong", name)),
    ...(alarm.review ? [button("u", "", "Undo", null)] : []),
  ];
}

function show(latest) {
  // The clip grows once more when the alarm ends.
  const clip = latest.clip ? address(`alarms/${latest.id}/clip`, { end: latest.end }) : "";
  const isAnother = latest.id !== alarm?.id;
  alarm = latest;
  setText(find("#what"), `${alarm.activity} at ${place(alarm)}`);
  setText(find("#when"), describe(alarm) + (alarm.clip ? "" : " · no clip"));
  fill(find("#verdicts"), [alarm.id, alarm.review, alarm.actual, shared.activities], verdicts);
  if (!isAnother && clip === video.src) return;
  video.poster = alarm.snapshot ? address(`alarms/${alarm.id}/snapshot`) : "";
  if (clip) video.src = clip;
  else video.removeAttribute("src");
  video.load();
}

export async function openAlarm(id) {
  const found = shared.listed.find((one) => one.id === id) ?? await ask(`alarms/${id}`).catch(() => null);
  if (!found) return;
  show(found);
  if (!dialog.open) dialog.show();
  document.activeElement.blur();
}

function close() {
  dialog.close();
  alarm = null;
  video.removeAttribute("src");
  video.load();
}

function neighbour(step, isWanted = () => true) {
  const order = (one) => one.start + one.id;
  const beyond = shared.listed.filter((one) => (step > 0 ? order(one) < order(alarm) : order(one) > order(alarm)));
  return (step > 0 ? beyond : beyond.reverse()).find(isWanted);
}

async function judge(verdict, actual) {
  const judged = alarm;
  if (!await review(judged, verdict, actual) || alarm?.id !== judged.id) return;
  const next = verdict ? neighbour(1, (one) => !one.review) : judged;
  if (next) show(next);
  else close();
}

video.onloadedmetadata = () => {
  video.currentTime = Math.max((alarm?.lead ?? 0) - BEFORE_SECONDS, 0);
  video.play().catch(() => {});
};
// A clip that was replaced while it played is fetched again.
video.onerror = () => setTimeout(() => alarm?.clip && video.error && video.load(), 1000);
find('[data-key="escape"]').onclick = close;
find('[data-key="j"]').onclick = () => show(neighbour(1) ?? alarm);
find('[data-key="k"]').onclick = () => show(neighbour(-1) ?? alarm);
addEventListener("keydown", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
  if (!dialog.open || !isPlain || event.target.matches("input, select")) return;
  [...dialog.querySelectorAll("button")].find((one) => one.dataset.key === event.key.toLowerCase())?.click();
});
shared.open = openAlarm;
shared.changed = async () => {
  const id = alarm?.id, latest = id && await ask(`alarms/${id}`).catch(() => null);
  if (latest && alarm?.id === id) show(latest);
};
