// Names and labels are users' text, so they are only ever set as text, never as markup.
export const find = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function showText(node, text) {
  setText(node, text);
  node.hidden = !text;
}

// Rebuilds only when `data` has changed: a button that is replaced under a finger loses the tap.
export function fill(node, data, children) {
  const signature = JSON.stringify(data);
  if (node.signature !== signature) node.replaceChildren(...children());
  node.signature = signature;
}

// From the origin, as a browser will not fetch from an address that holds a login.
export function address(path, query = {}) {
  const url = new URL(path, location.origin + location.pathname);
  for (const [key, value] of Object.entries(query)) {
    if (value !== null && value !== "") url.searchParams.set(key, value);
  }
  return url.href;
}

export async function ask(path, query, options = {}) {
  const reply = await fetch(address(path, query), { signal: AbortSignal.timeout(5000), ...options });
  if (reply.ok) return reply.json();
  const { detail } = await reply.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answers ${reply.status}.`);
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export function minutes(seconds) {
  const whole = Math.floor(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export function span(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function moment(when) {
  const date = new Date(when), isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}

export const place = (alarm) => (alarm.zone ? `${alarm.camera}, ${alarm.zone}` : alarm.camera);
