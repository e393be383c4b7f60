// The browser half of the widget. It draws what Python sends, and reports the mouse and keys.
// It follows plots/overview.js, picture.js and long_axis.js in one module, and uses the first's `make`, `keyTo` and `FRAME_MS`.

const POLL_MS = 250;
const PATIENCE_MS = 4000;
const SENT = ["_image", "_scene", "_pictures", "_tiles", "_views", "_view_pictures", "_controls", "_numbers", "_status"];

function fillChoices(select, names, chosen) {
  if ([...select.options].map((option) => option.value).join() !== names.join()) {
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  }
  select.value = chosen;
}

function slider(label, max, value, oninput) {
  const input = make("input", { type: "range", min: 0, max, ariaLabel: label });
  const output = make("output");
  input.value = value;
  input.oninput = () => oninput(Number(input.value));
  const show = (position, text = position) => {
    input.value = position;
    output.textContent = text;
  };
  return { input, show, row: make("label", { className: "slide" }, make("span", {}, label), input, output) };
}

/** The volume curve as SVG, which takes its colours from the page. */
function curveView(colors, onFrame) {
  const svg = (tag, attributes, text = "") => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  };
  const root = svg("svg", { viewBox: "0 0 320 120", class: "curve", role: "img", "aria-label": "Volume curve" });
  const cursor = svg("line", { y1: 14, y2: 116, class: "cursor" });
  let count = 1;
  const x = (frame) => 34 + (276 * frame) / Math.max(count - 1, 1);
  root.onclick = (event) => {
    const box = root.getBoundingClientRect();
    onFrame(Math.round((((320 * (event.clientX - box.left)) / box.width - 34) / 276) * (count - 1)));
  };
  const show = ({ curve = [], right = [], label = "", phases = {} }) => {
    count = curve.length;
    const [low, high] = [Math.min(...curve, ...right), Math.max(...curve, ...right)];
    const y = (volume) => 104 - (80 * (volume - low)) / (high - low || 1);
    root.replaceChildren();
    if (!count) return;
    root.append(svg("text", { x: 160, y: 10, "text-anchor": "middle" }, label), cursor);
    for (const [volumes, name] of [[right, "rv"], [curve, "endo"]]) {
      root.append(svg("polyline", { points: volumes.map((v, t) => [x(t), y(v)]).join(" "), style: `stroke: ${colors[name]}` }));
    }
    for (const volume of [low, high]) root.append(svg("text", { x: 0, y: y(volume) + 4 }, volume.toFixed(0)));
    for (const [name, t] of Object.entries(phases)) {
      if (t !== null) root.append(svg("text", { x: x(t) - 7, y: y(curve[t]) + 13 }, name));
    }
  };
  const mark = (frame) => ["x1", "x2"].forEach((end) => cursor.setAttribute(end, x(frame)));
  return { root, show, mark };
}

/** Sends actions, asks again for what a host has dropped, and notices a kernel that does not answer. */
function connection(model, onSilence) {
  let [polling, patience] = [null, null];
  const poll = () => {
    polling = null;
    patience ??= setTimeout(() => onSilence(true), PATIENCE_MS);
    const stamps = Object.fromEntries(SENT.map((name) => [name, model.get(name).stamp ?? null]));
    model.send({ action: "poll", values: [stamps] });
  };
  const watch = () => (polling ??= setTimeout(poll, POLL_MS));
  model.on("msg:custom", ({ busy }) => {
    clearTimeout(patience);
    patience = null;
    onSilence(false);
    if (busy) watch();
  });
  const send = (action, ...values) => {
    watch();
    model.send({ action, values });
  };
  return { send, watch };
}

function isJupyters(event) {
  return event.ctrlKey || event.metaKey || event.altKey || event.key === "Escape" || (event.shiftKey && event.key === "Enter");
}

const button = (text, onclick, title = "") => make("button", { type: "button", onclick, title }, text);
const bar = (...children) => make("div", { className: "bar" }, ...children);

/** The model and a slider for each weight. */
function thetaView(send) {
  const models = make("select", { ariaLabel: "Model", onchange: () => send("model", models.value) });
  const weights = make("div");
  const sliders = new Map();
  let sliding = null;
  const show = (controls) => {
    fillChoices(models, controls.models, controls.model);
    if (sliders.size !== controls.weights.length) {
      sliders.clear();
      for (const { name, label, effect, scale } of controls.weights) {
        const values = typed(Float64Array, scale);
        const control = slider(label, values.length - 1, 0, (position) => {
          sliding = name;
          control.show(position, values[position]);
          send("weight", name, values[position]);
        });
        // A slider that is let go where it began reports no change.
        control.input.onchange = control.input.onpointerup = () => {
          sliding = null;
          send("release");
        };
        control.row.prepend(make("small", {}, effect));
        sliders.set(name, control);
      }
      weights.replaceChildren(...[...sliders.values()].map((control) => control.row));
    }
    for (const { name, position, value } of controls.weights) {
      if (name !== sliding) sliders.get(name).show(position, value);
    }
  };
  return { rows: [bar("Model", models, button("Reset θ", () => send("reset_theta"))), weights], show };
}

/** Saving, and going through a results folder. */
function filesView(send) {
  const name = make("input", { type: "text", value: "work.edgemrf", ariaLabel: "File to save to" });
  const reason = make("input", { type: "text", placeholder: "Reason for excluding" });
  const [progress, offer] = [make("span"), make("span")];
  let known = {};
  const leave = (...action) => {
    if (!known.unsaved || confirm("This study has unsaved corrections. Leave it all the same?")) send(...action);
    else show(known);
  };
  const studies = make("select", { ariaLabel: "Study", onchange: () => leave("open", studies.selectedIndex) });
  const save = button("Save", () => send("save", known.file ? "" : name.value));
  const review = bar(studies, button("Accept", () => send("accept"), "Saves, and goes on"), reason);
  review.append(button("Exclude", () => send("exclude", reason.value)), button("Next study", () => leave("next")), progress);
  const recovery = bar(offer, button("Restore", () => send("recover", true)), button("Discard", () => send("recover", false)));
  function show(controls) {
    known = controls;
    [name.hidden, review.hidden, recovery.hidden] = [Boolean(controls.file), !controls.review, !controls.recoverable];
    save.classList.toggle("waiting", controls.unsaved);
    offer.textContent = `Found ${controls.recoverable}.`;
    if (!controls.review) return;
    fillChoices(studies, controls.review.titles);
    studies.selectedIndex = controls.review.place ?? -1;
    progress.textContent = controls.review.progress;
  }
  return { saving: [name, save], review, recovery, show };
}

/** One study's view. Gives its element, what to do when each value changes, and how to stop it. */
function studyView(model, send, watch) {
  const picture = new Picture();
  picture.setImage(model.get("_image"));
  const [frames, slices] = picture.image.shape;
  let [frame, playing, framed] = [model.get("frame"), null, false];
  const place = () => [frame, picture.image.slice];
  const clamp = (value, count) => Math.max(0, Math.min(count - 1, value));
  const sync = (values) => {
    for (const [name, value] of Object.entries(values)) model.set(name, value);
    model.save_changes();
    watch();
  };

  const caption = make("div", { className: "caption" });
  const curve = curveView(picture.image.colors, (t) => sync({ frame: clamp(t, frames) }));
  const frameSlider = slider("Frame", frames - 1, frame, (t) => sync({ frame: t }));
  const sliceSlider = slider("Slice", slices - 1, 0, (z) => sync({ slice: z }));
  const longAxis = longAxisView(send, {
    frames,
    place,
    pause: () => pause(),
    goTo: (t) => sync({ frame: t }),
    phases: () => model.get("_numbers").phases ?? {},
  });
  const showLongAxis = () => longAxis.show(model.get("_views"), model.get("_view_pictures"));
  longAxis.root.ontoggle = longAxis.draw;
  function draw() {
    picture.draw(frame);
    longAxis.draw();
    frameSlider.show(frame);
    sliceSlider.show(model.get("slice"));
    curve.mark(frame);
    caption.textContent = picture.scene.captions?.[frame] ?? "";
    picture.canvas.dispatchEvent(new CustomEvent("drawn", { detail: { frame, picture } }));
  }
  const greys = ["window", "level"].map((name) => {
    const control = slider(name === "window" ? "Window" : "Level", 4095, picture[name], (value) => {
      picture[name] = Math.max(value, 1);
      draw();
    });
    return control.row;
  });
  const fit = () => draw(picture.fit(...(model.get("_numbers").box ?? [[0, 0], picture.image.shape.slice(2)])));

  // Playing stays in the browser; Python hears of the frame when it stops.
  const onImage = make("fieldset", { className: "bar" });
  const play = button("Play", () => {
    playing = playing ? clearInterval(playing) : setInterval(() => draw((frame = (frame + 1) % frames)), FRAME_MS);
    play.textContent = playing ? "Pause" : "Play";
    onImage.disabled = Boolean(playing);
    if (!playing) sync({ frame });
  });
  const pause = () => playing && play.click();
  const gesture = gestures(picture, send, place, draw);
  const keys = {
    " ": () => play.click(),
    n: () => send("doubt"),
    k: (shift) => playing || send("toggle", ...place(), shift),
    z: (shift) => send(shift ? "redo" : "undo"),
    0: fit,
  };
  const step = (t, z) => sync({ frame: (frame + t + frames) % frames, slice: clamp(model.get("slice") + z, slices) });
  bindPicture(picture, gesture, keys, { draw, step, pause });

  const chooser = (ariaLabel, action) => make("select", { ariaLabel, onchange: (event) => send(action, event.target.value) });
  const [tool, countable] = [chooser("Tool", "tool"), chooser("What to count or leave out", "countable")];
  const scope = make("select", { ariaLabel: "On which frames" }, new Option("on this frame"), new Option("on all frames"));
  onImage.append(countable, scope);
  for (const [text, counted] of [["Count slice", true], ["Leave out", false], ["Automatic", null]]) {
    onImage.append(button(text, () => send("include", ...place(), counted, scope.selectedIndex === 1)));
  }
  onImage.append(
    button("ED is here", () => send("phases", { ed_frame: frame })),
    button("ES is here", () => send("phases", { es_frame: frame })),
    button("Find ED and ES", () => send("phases", { ed_frame: null, es_frame: null })),
    button("Clear pins here", () => send("clear_pins", ...place())),
  );

  const overview = overviewView({
    onTile(tile) {
      pause();
      sync({ frame: tile.frame, slice: tile.slice });
      picture.canvas.focus();
    },
    onBadge: (tile, badge) => send("settle", tile.frame, tile.slice, badge.structure, badge.counted_next),
  });
  overview.bar.append(make("small", {}, "Click a label to count or leave out its slice, or a picture to correct it."));
  const [theta, files] = [thetaView(send), filesView(send)];
  const [headline, notes, table] = ["headline", "notes", "indices"].map((className) => make("div", { className }));
  const status = make("div", { className: "status", role: "status" });
  const papillary = make("input", { type: "checkbox" });
  papillary.onchange = () => send("set_papillary", papillary.checked ? "mass" : "cavity");
  // Figures take a while to draw, so they are asked for only while they are in view.
  const figures = make("div", { className: "figures" });
  const regional = make("details", {}, make("summary", {}, "Strain and AHA segments"), figures);
  regional.ontoggle = () => regional.open && send("figures");
  const answered = (message) => {
    gesture.answered(message);
    if (message.figures) figures.replaceChildren(...Object.entries(message.figures).map(([alt, src]) => make("img", { alt, src })));
  };
  const tell = () => {
    const { text, error } = model.get("_status");
    status.textContent = status.title = text || model.get("_controls").hint || "";
    status.classList.toggle("error", Boolean(error));
  };

  const views = {
    frame: () => draw((frame = model.get("frame"))),
    slice: draw,
    _image: () => draw(picture.setImage(model.get("_image"))),
    _scene: () => draw(picture.setScene(model.get("_scene"))),
    _pictures: () => overview.setPictures(model.get("_pictures")),
    _tiles: () => overview.setTiles(model.get("_tiles")),
    _views: showLongAxis,
    _view_pictures: showLongAxis,
    _status: tell,
    _numbers() {
      const numbers = model.get("_numbers");
      headline.textContent = numbers.headline ?? "";
      table.replaceChildren(...(numbers.rows ?? []).map(([k, v]) => make("div", {}, make("span", {}, k), make("b", {}, v))));
      notes.replaceChildren(...(numbers.notes ?? []).map((note) => make("p", {}, note)));
      curve.show(numbers);
      regional.ontoggle();
      if (numbers.box && !framed) fit((framed = true));
    },
    _controls() {
      const controls = model.get("_controls");
      papillary.checked = controls.papillary === "mass";
      fillChoices(tool, Object.keys(controls.tools), controls.tool);
      fillChoices(countable, controls.countables, controls.countable);
      tool.title = controls.tools[controls.tool];
      [theta, files].forEach((view) => view.show(controls));
      tell();
    },
  };

  const help =
    "Drag a wall to pin it; right-click a pin or a drawing to remove it. On the picture: arrows change frame and slice, " +
    "space plays, + − 0 zoom, N next doubt, K count or leave out, Z undo, Shift+Z redo; Shift+arrows move a cursor, " +
    "Enter presses and releases it, Delete removes its pin.";
  const left = make("div", { className: "left" }, picture.canvas, caption, frameSlider.row, sliceSlider.row, ...greys);
  left.append(make("div", {}, ...keyTo(picture.image.key)));
  const right = make("div", { className: "right" }, make("label", { className: "bar" }, papillary, "Count papillary muscles as mass"));
  right.append(curve.root, table, notes, make("details", { open: true }, make("summary", {}, "Model and θ"), ...theta.rows));
  const tools = bar(play, tool, button("Undo", () => send("undo")), button("Redo", () => send("redo")));
  tools.append(button("Next doubt", () => send("doubt")), button("Fit view", fit), ...files.saving);
  const parts = [files.review, files.recovery, headline, status, overview.root, tools, onImage];
  parts.push(make("div", { className: "body" }, left, right), longAxis.root, regional, make("details", {}, make("summary", {}, "Mouse and keys"), help));
  const stop = () => {
    clearInterval(playing);
    overview.setPlaying(false);
  };
  return { parts, views, stop, answered };
}

function render({ model, el }) {
  const silence = make("div", { className: "error", hidden: true });
  silence.append("The kernel does not answer. If it was restarted, run this cell again.");
  const root = make("div", { className: "edgemrf" });
  const { send, watch } = connection(model, (silent) => {
    silence.hidden = !silent;
    root.classList.toggle("silent", silent);
  });
  let [view, study] = [null, null];
  const follow = (name) => {
    if (study === model.get("_image").study) return view.views[name]();
    view?.stop();
    [view, study] = [studyView(model, send, watch), model.get("_image").study];
    root.replaceChildren(silence, ...view.parts);
    Object.values(view.views).forEach((show) => show());
  };
  follow();
  for (const name of Object.keys(view.views)) model.on(`change:${name}`, () => follow(name));
  model.on("msg:custom", (message) => view.answered(message));

  // Plain keys, such as X to cut a cell, are ours here. Ctrl+S, Shift+Enter and Escape stay Jupyter's.
  const claim = (event) => root.toggleAttribute("data-lm-suppress-shortcuts", !isJupyters(event));
  window.addEventListener("keydown", claim, true);
  root.onkeydown = (event) => {
    if (event.key === "Escape") event.target.blur();
    if (!isJupyters(event)) event.stopPropagation();
  };
  root.onpointerenter = watch;
  el.append(root);
  watch();
  return () => {
    view.stop();
    window.removeEventListener("keydown", claim, true);
  };
}

export default { render };
