// The short-axis picture, and the mouse and keys on it. It shares a module with viewer.js.

const SIZE = 440;

function typed(Kind, view) {
  return new Kind(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

/** The image with its contours, and the zoom and pan that map it to the screen. */
class Picture {
  canvas = make("canvas", { tabIndex: 0, className: "picture", ariaLabel: "Short-axis image" });
  buffer = make("canvas");
  window = 2048;
  level = 1024;
  stroke = [];
  scene = { walls: [] };

  setImage(image) {
    const first = !this.image;
    this.image = { ...image, pixels: typed(Uint16Array, image.pixels) };
    [this.buffer.height, this.buffer.width] = image.shape.slice(2);
    this.painted = null;
    if (first) this.fit([0, 0], image.shape.slice(2));
  }

  setScene(scene) {
    const walls = Object.entries(scene.walls ?? {}).map(([name, bytes]) => [name, typed(Float32Array, bytes)]);
    this.scene = { ...scene, walls };
  }

  fit(corner, size) {
    this.middle = corner.map((start, axis) => start + size[axis] / 2 - 0.5);
    this.zoom = SIZE / Math.max(...size.map((n, axis) => n * this.image.pixel[axis]));
  }

  toScreen(point) {
    return [1, 0].map((a) => SIZE / 2 + (point[a] - this.middle[a]) * this.image.pixel[a] * this.zoom);
  }

  toImage(screen) {
    return [0, 1].map((a) => this.middle[a] + (screen[1 - a] - SIZE / 2) / this.image.pixel[a] / this.zoom);
  }

  /** Move the view so that an image point lies at a place on the screen. */
  put(point, screen) {
    const now = this.toImage(screen);
    this.middle = this.middle.map((value, axis) => value + point[axis] - now[axis]);
  }

  /** By structure, the points of its contour on a frame. */
  walls(frame) {
    if (this.scene.slice !== this.image.slice) return {};
    const outlines = this.scene.walls.map(([name, all]) => {
      const points = all.length / (2 * this.image.shape[0]);
      const outline = Array.from({ length: points }, (_, n) => all.subarray(2 * (frame * points + n)));
      return [name, Number.isNaN(outline[0][0]) ? [] : outline];
    });
    return Object.fromEntries(outlines);
  }

  markers(frame) {
    return this.scene.slice === this.image.slice ? this.scene.markers[frame] : [];
  }

  path(points) {
    const path = new Path2D();
    for (const point of points) path.lineTo(...this.toScreen(point));
    path.closePath();
    return path;
  }

  paint(frame) {
    const key = [frame, this.window, this.level].join();
    if (key === this.painted) return;
    this.painted = key;
    const { width, height } = this.buffer;
    const grey = Uint8ClampedArray.from({ length: 4096 }, (_, v) => 255 * ((v - this.level) / this.window + 0.5));
    const data = new ImageData(width, height);
    const out = new Uint32Array(data.data.buffer);
    const pixels = this.image.pixels.subarray(frame * out.length);
    for (let i = 0; i < out.length; i++) out[i] = 0xff000000 | (grey[pixels[i]] * 0x010101);
    this.buffer.getContext("2d").putImageData(data, 0, 0);
  }

  draw(frame) {
    const { colors, shape } = this.image;
    const ratio = window.devicePixelRatio;
    this.paint(frame);
    if (this.canvas.width !== Math.round(SIZE * ratio)) this.canvas.width = this.canvas.height = Math.round(SIZE * ratio);
    const context = this.canvas.getContext("2d");
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, SIZE, SIZE);
    const [left, top] = this.toScreen([-0.5, -0.5]);
    const [right, bottom] = this.toScreen([shape[2] - 0.5, shape[3] - 0.5]);
    context.drawImage(this.buffer, left, top, right - left, bottom - top);
    context.lineWidth = 2;
    for (const [name, outline] of Object.entries(this.walls(frame)).reverse()) {
      const doubtful = this.scene.doubtful[name][frame];
      context.strokeStyle = colors[doubtful ? "doubtful" : name];
      context.setLineDash(doubtful ? [7, 4] : []);
      context.stroke(this.path(outline));
    }
    context.setLineDash([]);
    context.strokeStyle = colors.pin;
    context.stroke(this.path(this.stroke));
    for (const [kind, ...point] of this.markers(frame)) {
      context.fillStyle = colors[kind];
      context.beginPath();
      context.arc(...this.toScreen(point), kind === "pin" ? 4.5 : 3.5, 0, 7);
      context.fill();
    }
    if (this.cursor) context.strokeRect(this.cursor[0] - 6, this.cursor[1] - 6, 12, 12);
  }
}

/** A press, move and release from the mouse or the keyboard. Python says what kind each press is. */
function gestures(picture, send, place, draw) {
  let held = null;
  const follow = () => {
    if (held.kind === "pan") draw(picture.put(held.points[0], held.now));
    if (held.kind === "draw") draw((picture.stroke = held.points));
  };
  return {
    holding: (device) => held?.device === device,
    press(screen, secondary, device) {
      const [point, number] = [picture.toImage(screen), Math.floor(Math.random() * 2 ** 31)];
      send("press", number, picture.zoom * picture.image.pixel[1], secondary, ...place(), ...point);
      if (!secondary) held = { number, device, start: screen, now: screen, points: [point] };
    },
    answered({ press, kind }) {
      if (!held || press !== held.number) return;
      held.kind = kind;
      follow();
    },
    move(screen) {
      if (!held) return;
      held.now = screen;
      held.points.push(picture.toImage(screen));
      if (held.kind !== "pan") send("move", ...held.points.at(-1));
      follow();
    },
    release(screen) {
      if (held) send("lift", Math.hypot(screen[0] - held.start[0], screen[1] - held.start[1]));
      held = null;
      draw((picture.stroke = []));
    },
  };
}

/** The mouse and the keys on the picture. */
function bindPicture(picture, gesture, keys, { draw, step, pause }) {
  const { canvas } = picture;
  const at = (event) => [event.offsetX, event.offsetY].map((v) => (v * SIZE) / canvas.clientWidth);
  const zoom = (factor, screen = [SIZE / 2, SIZE / 2]) => {
    const point = picture.toImage(screen);
    picture.zoom *= factor;
    draw(picture.put(point, screen));
  };
  canvas.onpointerdown = (event) => {
    pause();
    canvas.setPointerCapture(event.pointerId);
    gesture.press(at(event), event.button === 2, "mouse");
  };
  canvas.onpointermove = (event) => gesture.holding("mouse") && gesture.move(at(event));
  canvas.onpointerup = canvas.onpointercancel = (event) => gesture.release(at(event));
  canvas.onblur = () => gesture.holding("keys") && gesture.release(picture.cursor);
  canvas.oncontextmenu = (event) => (event.stopPropagation(), false);
  canvas.onwheel = (event) => {
    // The page scrolls as usual until the picture is clicked.
    if (document.activeElement !== canvas) return;
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 500), at(event));
  };
  const cursor = () => (picture.cursor ??= [SIZE / 2, SIZE / 2]);
  const all = {
    ...keys,
    "+": () => zoom(1.25),
    "-": () => zoom(0.8),
    enter: () => (gesture.holding("keys") ? gesture.release(cursor()) : gesture.press(cursor(), false, "keys")),
    delete: () => gesture.press(cursor(), true, "keys"),
  };
  canvas.onkeydown = (event) => {
    if (isJupyters(event)) return;
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (arrow && event.shiftKey) {
      picture.cursor = cursor().map((value, axis) => value + 4 * arrow[axis]);
      draw(gesture.holding("keys") && gesture.move(picture.cursor));
    } else if (arrow) step(arrow[0], -arrow[1]);
    else if (all[event.key.toLowerCase()]) all[event.key.toLowerCase()](event.shiftKey);
    else return;
    event.preventDefault();
  };
}
