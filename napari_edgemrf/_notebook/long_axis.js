// The long-axis views, as `editor/long_axis.py` describes them. It shares a module with viewer.js.

const VIEW_SIZE = 320;

/** One view, whose landmarks are dragged here and reported when they are let go. */
function longAxisPicture(name, send, { place, pause }) {
  const canvas = make("canvas", { width: 2 * VIEW_SIZE, height: 2 * VIEW_SIZE, ariaLabel: `Long-axis view ${name}` });
  const [title, hint] = [make("b"), make("small")];
  const confirmed = make("input", { type: "checkbox", onchange: () => send("confirm_landmarks", name, confirmed.checked) });
  const controls = make("fieldset", { className: "bar" }, make("label", {}, confirmed, "These hinges decide the base"));
  controls.append(button("Reset points", () => send("confirm_landmarks", name, null)));
  const strip = Object.assign(new Image(), { onload: draw });
  let [scene, held, moved] = [null, null, null];

  const marks = () => moved ?? scene.landmarks[place()[0]] ?? [];

  function draw() {
    if (!scene) return;
    const [frame, slice] = place();
    const context = canvas.getContext("2d");
    const line = (points) => {
      context.beginPath();
      for (const [x, y] of points) context.lineTo(x * VIEW_SIZE, y * VIEW_SIZE);
      context.stroke();
    };
    const dot = ([x, y], radius, filled) => {
      context.beginPath();
      context.arc(x * VIEW_SIZE, y * VIEW_SIZE, radius, 0, 7);
      filled ? context.fill() : context.stroke();
    };
    const ink = (color, lineWidth = 1.5) => Object.assign(context, { strokeStyle: color, fillStyle: color, lineWidth });
    context.setTransform(2, 0, 0, 2, 0, 0);
    const side = strip.naturalWidth;
    if (side) context.drawImage(strip, 0, side * frame, side, side, 0, 0, VIEW_SIZE, VIEW_SIZE);
    ink(scene.colors.cut, 1);
    scene.cuts.forEach((ends, z) => {
      context.globalAlpha = z === slice ? 0.9 : 0.3;
      line(ends);
    });
    context.globalAlpha = 1;
    for (const [structure, frames] of Object.entries(scene.crossings)) {
      ink(scene.colors[structure]);
      for (const point of frames[frame]) dot(point, 2, true);
    }
    ink(scene.colors.pin);
    if (scene.confirmed) line(marks().slice(0, 2));
    marks().forEach((mark, n) => dot(mark, 4.5, scene.placed.some(([t, which]) => t === frame && which === scene.names[n])));
    canvas.marks = marks();
  }

  const across = (event) => [event.offsetX, event.offsetY].map((v) => Math.min(Math.max(v / canvas.clientWidth, 0), 1));
  canvas.onpointerdown = (event) => {
    pause();
    const [x, y] = across(event);
    const apart = marks().map((mark) => Math.hypot(mark[0] - x, mark[1] - y) * canvas.clientWidth);
    held = Math.min(...apart) <= scene.reach ? apart.indexOf(Math.min(...apart)) : null;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => held !== null && draw((moved = marks().with(held, across(event))));
  canvas.onpointerup = canvas.onpointercancel = () => {
    if (held !== null && moved) send("landmark", name, scene.names[held], place()[0], ...moved[held]);
    held = null;
  };

  return {
    root: make("div", {}, title, canvas, controls, hint),
    draw,
    setStrip: (src) => src && strip.src !== src && (strip.src = src),
    setScene(given) {
      scene = given;
      if (held === null) moved = null;
      [title.textContent, hint.textContent, confirmed.checked] = [scene.title, scene.hint, scene.confirmed];
      controls.disabled = !scene.landmarks.length;
      draw();
    },
  };
}

/** All of a study's views, side by side. It is hidden if there are none. */
function longAxisView(send, host) {
  const row = make("div", { className: "views" });
  const frame = slider("Frame of the views", host.frames - 1, 0, host.goTo);
  const root = make("details", { open: true, hidden: true }, make("summary", {}, "Long-axis views and the valve"), frame.row, row);
  const pictures = new Map();
  return {
    root,
    draw() {
      const [now] = host.place();
      frame.show(now, `${now} ${Object.entries(host.phases()).find(([, t]) => t === now)?.[0] ?? ""}`);
      if (root.open) pictures.forEach((picture) => picture.draw());
    },
    show({ scenes = [], ...shared }, { strips = {} }) {
      root.hidden = !scenes.length;
      for (const scene of scenes) {
        if (!pictures.has(scene.name)) pictures.set(scene.name, longAxisPicture(scene.name, send, host));
        const picture = pictures.get(scene.name);
        picture.setStrip(strips[scene.name]);
        picture.setScene({ ...scene, ...shared });
        if (!picture.root.parentNode) row.append(picture.root);
      }
    },
  };
}
