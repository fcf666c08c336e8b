// Names and labels are users' text, so they are only ever set through textContent.
const main = document.querySelector("main");

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function scoreRow([name, colour], score) {
  const row = element("li"), bar = element("i"), percent = `${Math.round(100 * score)}%`;
  bar.style.setProperty("--colour", colour);
  bar.style.setProperty("--score", percent);
  row.append(element("span", name), element("span", percent), bar);
  return row;
}

function drawTimeline(canvas, timeline, colours, span) {
  const pen = canvas.getContext("2d"), scale = canvas.width / span, now = timeline.at(-1)[0];
  pen.clearRect(0, 0, canvas.width, canvas.height);
  timeline.forEach(([time, activity, confidence], index) => {
    if (activity === null) return;
    // An outage stays empty instead of taking the colour of the answer after it.
    const length = Math.min(time - (timeline[index - 1]?.[0] ?? time - 0.3), 2);
    const right = Math.round(canvas.width - (now - time) * scale), width = Math.ceil(length * scale);
    pen.fillStyle = colours.get(activity);
    pen.fillRect(right - width, canvas.height * (1 - confidence), width, canvas.height);
  });
}

function show(source, position, state) {
  if (!main.children[position]) main.append(document.querySelector("template").content.cloneNode(true));
  const section = main.children[position], find = (selector) => section.querySelector(selector);
  const decision = source.decision, picture = find("img");
  find("h2").textContent = source.name;
  find(".status").textContent = find(".status").dataset.status = section.dataset.status = source.status;
  if (!decision) return;
  find(".activity").textContent = decision.activity ?? "nobody in view";
  find(".scores").replaceChildren(...state.activities.map((one) => scoreRow(one, decision.scores[one[0]])));
  find(".latency").textContent = decision.latency === null ? "–" : `${Math.round(1000 * decision.latency)} ms`;
  find(".people").textContent = decision.actors.length + decision.left_out;
  find(".skipped").textContent = source.skipped;
  drawTimeline(find("canvas"), source.timeline, new Map(state.activities), state.span);
  const address = `picture/${position}.jpg?frame=${decision.frame}`;
  if (picture.complete && picture.getAttribute("src") !== address) picture.src = address;
  picture.hidden = false;
}

async function refresh() {
  const notice = document.querySelector("#notice");
  try {
    const state = await (await fetch("state")).json();
    state.sources.forEach((source, position) => show(source, position, state));
    const isUntrained = state.sources.some((source) => source.decision?.untrained);
    notice.textContent = isUntrained ? "This model is untrained. Its answers mean nothing." : "";
  } catch {
    notice.textContent = "groupact is not answering.";
    for (const section of main.children) section.dataset.status = "silent";
  }
  setTimeout(refresh, 150);
}

refresh();
