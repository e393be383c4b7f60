// Follows plots/overview.js in one module. It adds stepping, and one slice enlarged.

const { tiles, pictures } = JSON.parse(document.getElementById("data").textContent);
const large = make("canvas", { width: Math.round(720 * tiles.aspect), height: 720 });
const title = make("b");
const dialog = make("dialog", { onclose: () => overview.rest() });
let shown = null;

function enlarge(frame, slice) {
  overview.rest();
  shown = { frame: tiles.frames.includes(frame) ? frame : tiles.frames[0], slice };
  paintLarge(null);
  dialog.showModal();
}

function paintLarge(passing) {
  if (!shown) return;
  overview.paint(large, shown.slice, passing ?? shown.frame);
  title.textContent = `Slice ${shown.slice}, frame ${passing ?? shown.frame}`;
}

const overview = overviewView({ onTile: (tile) => enlarge(tile.frame, tile.slice), onDraw: paintLarge });
const press = (text, onclick) => make("button", { type: "button", onclick }, text);
const stepping = () =>
  Object.entries({ "Step back": -1, "Step on": 1 }).map(([text, by]) =>
    press(text, () => {
      overview.setPlaying(false);
      overview.step(by, dialog.open ? shown.frame : undefined);
    }),
  );
const toSlice = (by) => () => {
  shown.slice = Math.max(0, Math.min(tiles.rows[0][1].length - 1, shown.slice + by));
  overview.step(0, shown.frame);
  if (!tiles.playing) paintLarge(null);
};
const playing = tiles.playing ? [press("Play or pause", () => overview.bar.firstChild.click()), ...stepping()] : [];
const controls = [title, ...playing, press("Slice −", toSlice(-1)), press("Slice +", toSlice(1)), press("Close", () => dialog.close())];
dialog.append(make("div", { className: "bar" }, ...controls), large);
if (tiles.playing) overview.bar.firstChild.after(...stepping(), press("Back to ED", overview.rest));
overview.setPictures(pictures);
overview.setTiles(tiles);
document.getElementById("overview").append(overview.root, dialog);

function follow(hash) {
  const place = new URLSearchParams(hash.slice(1));
  if (place.has("slice")) enlarge(Number(place.get("frame")), Number(place.get("slice")));
}
for (const link of document.querySelectorAll('a[href^="#frame"]')) {
  link.onclick = () => (follow(link.hash), false);
}
window.onbeforeprint = overview.rest;
follow(location.hash);
