import { showAlarms } from "./alarms.js";
import { ask, element, fill, find, moment, place, setText, showText } from "./common.js";
import { showDetail } from "./detail.js";
import { openAlarm } from "./review.js";
import { focused, showWall } from "./wall.js";

const POLL_MS = 250, PATIENCE_MS = 2500;
let state = null, askedAt = Date.now(), failure = "", audio = null, beepedAt = 0, known = null;

function showHeader(isOffline) {
  const ongoing = isOffline ? [] : state.alarms?.ongoing ?? [];
  const count = (status) => state.sources.filter((source) => source.status === status).length;
  const total = state.sources.length, finished = count("finished");
  const down = total - count("running") - count("queued") - finished;
  const summary = finished === total ? "Finished" : down ? `${down} of ${total} not being watched`
    : state.sources.some((source) => source.live) ? `Watching ${total - finished}` : `${finished} of ${total} done`;
  setText(find("#summary"), isOffline ? "" : summary);
  find("#summary").classList.toggle("bad", down > 0);
  showText(find("#notice"), state.notice);
  showText(find("#problems"), isOffline ? "" : state.alarms?.problems.join("\n") ?? "");
  fill(find("#ongoing"), ongoing.map((alarm) => alarm.id), () => ongoing.map((alarm) =>
    element("button", { onclick: () => openAlarm(alarm.id) }, element("strong", {}, alarm.activity), ` ${place(alarm)}`)));
  document.body.classList.toggle("alarmed", ongoing.length > 0);
  document.title = isOffline ? "Not answering · groupact"
    : ongoing.length ? `⚠ ${ongoing[0].activity} at ${place(ongoing[0])}` : "groupact";
  find("#sound").hidden = !state.alarms;
  // A hidden tab asks seldom, so an alarm may have come and gone since the last time.
  const newest = state.alarms?.recent[0]?.[3] ?? "";
  if ((isOffline || ongoing.length || (known !== null && newest > known)) && audio) beep();
  known = known > newest ? known : newest;
}

function beep() {
  if (Date.now() - beepedAt < 1500) return;
  beepedAt = Date.now();
  const tone = new OscillatorNode(audio, { frequency: 880 });
  tone.connect(new GainNode(audio, { gain: 0.2 })).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.25);
}

// Also runs on a timer of its own, so a request that hangs cannot leave the page looking current.
function show() {
  const isOffline = Date.now() - askedAt > PATIENCE_MS;
  const hasEnded = state && !state.alarms && state.sources.every((one) => ["finished", "failed"].includes(one.status));
  const text = hasEnded ? "The run has ended. With --stay, groupact keeps its video here to play."
    : `groupact is not answering. ${failure}Nothing here is newer than ${moment(askedAt)}.`;
  showText(find("#offline"), isOffline ? text : "");
  document.body.classList.toggle("offline", isOffline && !hasEnded);
  if (!state) return;
  showHeader(isOffline && !hasEnded);
  showWall(state, isOffline);
  showDetail(state, isOffline);
  if (!isOffline) showAlarms(state);
}

async function poll() {
  const asked = Date.now();
  try {
    state = await ask("state", { focus: focused() });
    [askedAt, failure] = [asked, ""];
  } catch (error) {
    failure = error.name === "Error" ? `${error.message} ` : "";
  }
  setTimeout(poll, POLL_MS);
  show();
}

find("#sound").onclick = ({ target }) => {
  audio?.close();
  audio = audio ? null : new AudioContext();
  target.textContent = audio ? "Sound on" : "Sound off";
  target.ariaPressed = Boolean(audio);
  if (audio) beep();
};
for (const change of ["visibilitychange", "hashchange", "resize"]) addEventListener(change, show);
setInterval(show, 500);
poll();
