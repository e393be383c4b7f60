// Sorts and filters the table. Only a page of rows is laid out at a time, which keeps it quick.

const body = document.querySelector("tbody");
const [search, state, count, more] = ["input", "select", "[role=status]", "#more"].map((each) => document.querySelector(each));
const page = Number(more.dataset.page);
let rows = [...body.rows].map((row) => ({ row, text: row.textContent.toLowerCase(), state: row.cells[1].className }));
let most = page;

const after = new URLSearchParams(location.hash.slice(1)).get("after");
if (after) {
  const links = [...body.querySelectorAll("a")];
  const place = links.findIndex((link) => decodeURIComponent(link.getAttribute("href")) === `./${after}/report.html`);
  if (links[place + 1]) location.replace(links[place + 1].href);
}

function show() {
  const words = search.value.toLowerCase();
  const matching = rows.filter((each) => each.text.includes(words) && (!state.value || each.state === state.value));
  body.replaceChildren(...matching.slice(0, most).map(({ row }) => Object.assign(row, { hidden: false })));
  count.textContent = `Showing ${Math.min(most, matching.length)} of ${matching.length}`;
  more.hidden = most >= matching.length;
}

for (const title of document.querySelectorAll("th")) {
  title.onclick = () => {
    const direction = title.ariaSort === "ascending" ? -1 : 1;
    for (const other of title.parentNode.cells) other.ariaSort = null;
    title.ariaSort = direction > 0 ? "ascending" : "descending";
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    const order = title.classList.contains("number") ? (a, b) => parseFloat(a) - parseFloat(b) : compare;
    const keyed = rows.map((each) => [each.row.cells[title.cellIndex].textContent, each]);
    // Empty cells go last, either way.
    rows = keyed.sort(([a], [b]) => !a - !b || direction * order(a, b) || 0).map(([, each]) => each);
    show();
  };
}
search.oninput = state.onchange = show;
more.onclick = () => show((most += page));
window.onbeforeprint = () => show((most = rows.length));
show();
