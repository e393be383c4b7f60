// The overview, as the notebook viewer and the report both draw it, from `plots/overview.py`.
// All text is set through textContent, so nothing from a user's files can become markup.

const FRAME_MS = 38;
const NO_POINT = -32768;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function keyTo(entries) {
  const swatch = (color) => make("i", { style: `background: ${color}` });
  return entries.map(([color, title]) => make("span", { className: "key" }, swatch(color), title));
}

/** A column for each slice, with a tile for each phase. `onBadge` is left out where nothing can be edited. */
function overviewView({ onTile, onBadge, onDraw = () => {} }) {
  const columns = make("div", { className: "columns" });
  const key = make("span");
  const play = make("button", { type: "button", onclick: () => setPlaying(!timer) }, "Play all");
  const [outlined, strained] = [true, false].map((checked) => make("input", { type: "checkbox", checked, onchange: showKey }));
  const strainSwitch = make("label", { title: "The mid-wall's circumferential strain" }, strained, "Strain");
  const bar = make("div", { className: "bar" }, play, make("label", {}, outlined, "Contours"), strainSwitch, key);
  const root = make("div", { className: "overview" }, bar, columns);
  let [data, walls, cells, pictures] = [null, [], [], { strips: [], frames: [] }];
  let [timer, passing, arcs] = [null, null, null];

  function paint(canvas, z, frame) {
    const context = canvas.getContext("2d");
    const { width, height } = canvas;
    const strip = pictures.strips[z];
    context.fillStyle = "#000";
    context.fillRect(0, 0, width, height);
    if (data.missing.some(([t, index]) => t === frame && index === z)) {
      Object.assign(context, { fillStyle: "#bbb", font: `${height / 7}px sans-serif`, textAlign: "center" });
      context.fillText("no image", width / 2, height / 2);
    } else if (strip?.complete) {
      const rows = strip.naturalHeight / pictures.frames.length;
      context.drawImage(strip, 0, rows * pictures.frames.indexOf(frame), strip.naturalWidth, rows, 0, 0, width, height);
    }
    const own = (all) => {
      const length = all.length / data.frames.length / data.rows[0][1].length;
      const start = (z * data.frames.length + data.frames.indexOf(frame)) * length;
      return all.subarray(start, start + length);
    };
    const stroke = (points, first, count, color) => {
      context.beginPath();
      for (let n = first; n <= first + count; n++) {
        const i = (2 * n) % points.length;
        context.lineTo((points[i] * width) / 1e4, (points[i + 1] * height) / 1e4);
      }
      context.strokeStyle = color;
      if (points[0] !== NO_POINT) context.stroke();
    };
    Object.assign(context, { lineWidth: Math.max(width / 220, 1.4), lineCap: "round" });
    if (arcs && strained.checked) {
      context.lineWidth = width / 40;
      own(arcs.shades).forEach((shade, arc) => stroke(own(arcs.points), arc, 1, data.strain.colors[shade]));
    } else if (outlined.checked) {
      for (const [name, all] of walls) stroke(own(all), 0, own(all).length / 2, data.colors[name]);
    }
  }

  function showKey() {
    key.replaceChildren(...keyTo(arcs && strained.checked ? data.strain.key : data.key));
    draw();
  }

  /** The upper tiles show `passing`, if there is such a frame, in place of their own phase. */
  function draw(upperOnly = false) {
    for (const { canvas, label, tile, phase, upper } of cells.filter((cell) => cell.upper || !upperOnly)) {
      const passes = upper && passing !== null;
      paint(canvas, tile.slice, passes ? passing : tile.frame);
      label.textContent = `${tile.slice} · ${passes ? `frame ${passing}` : phase}`;
    }
    onDraw(passing);
    root.dispatchEvent(new Event("drawn"));
  }

  function step(by, start = data.rows[0][1][0].frame) {
    if (!data.playing) return;
    passing = ((passing ?? start) + by + data.playing) % data.playing;
    draw(true);
  }

  function setPlaying(on) {
    clearInterval(timer);
    timer = on ? setInterval(() => step(1), FRAME_MS) : null;
    play.textContent = on ? "Pause all" : "Play all";
    // Badges are about their own phase, so where they can be clicked, the pictures go back to it.
    if (on || !onBadge) return;
    passing = null;
    if (data) draw();
  }

  function cell(phase, tile, upper) {
    const canvas = make("canvas", { width: Math.round(192 * data.aspect), height: 192 });
    const label = make("span", { className: "label" });
    const picture = make("button", { type: "button", className: "shown", onclick: () => onTile(tile) }, canvas, label);
    picture.ariaLabel = `Slice ${tile.slice} at ${phase}`;
    const badges = tile.badges.map((badge) => {
      const className = `badge ${badge.doubtful ? "doubtful" : ""} ${badge.decided ? "decided" : ""}`;
      const element = make(onBadge ? "button" : "span", { className }, `${badge.decided ? "✓ " : ""}${badge.text}`);
      element.style.setProperty("--own", data.colors[badge.doubtful ? "doubtful" : badge.structure]);
      element.dataset.structure = badge.structure;
      return Object.assign(element, onBadge && { title: badge.action, onclick: () => onBadge(tile, badge) });
    });
    cells.push({ canvas, label, tile, phase, upper });
    const element = make("div", { className: "tile" }, picture, make("div", { className: "badges" }, ...badges));
    element.dataset.place = `${phase} ${tile.slice}`;
    return element;
  }

  return {
    root,
    bar,
    paint,
    step,
    setPlaying,
    /** Go back to ED in the upper tiles. */
    rest() {
      setPlaying(false);
      passing = null;
      draw();
    },
    setPictures({ strips = [], frames = [] }) {
      const load = (src) => Object.assign(new Image(), { src, onload: () => data && draw() });
      pictures = { strips: strips.map(load), frames };
    },
    setTiles(given) {
      root.hidden = !given.rows;
      data = given.rows ? given : null;
      if (!data) return setPlaying(false);
      const decode = (text) => new Int16Array(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
      cells = [];
      walls = Object.entries(data.walls).map(([name, text]) => [name, decode(text)]).reverse();
      arcs = data.strain && { points: decode(data.strain.points), shades: decode(data.strain.shades) };
      const count = data.rows[0][1].length;
      const focused = [...columns.querySelectorAll("button")].indexOf(document.activeElement);
      columns.style.setProperty("--across", Math.max(Math.ceil(count / Math.ceil(count / 10)), 6));
      columns.style.setProperty("--aspect", data.aspect);
      columns.classList.toggle("banded", count > 10);
      const column = (at) => make("div", {}, ...data.rows.map(([phase, row], line) => cell(phase, row[at], !line)));
      columns.replaceChildren(...Array.from({ length: count }, (_, at) => column(at)));
      columns.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
      [play.hidden, strainSwitch.hidden] = [!data.playing, !arcs];
      showKey();
    },
  };
}
