"""A cohort's `summary.csv` and `index.html`."""

import csv
import io
from collections import Counter
from pathlib import Path

from ..analysis.indices import LABELS, MAIN, Indices
from .atomic import write_text
from .exports.report import template
from .records import Row

TABLE, INDEX = "summary.csv", "index.html"
COLUMNS = (
    *("study", "status", "message", *LABELS, "notes", "confidence", "papillary"),
    *("model", "model_digest", "version", "edited", "review", "review_reason", "folder"),
)
# What the rows of one table should share, and how to say what a row has.
_METHODS = {
    "were made by different models": "model {model} ({model_digest})",
    "count the papillary muscles differently": "papillary muscles as {papillary}",
}


def write_summary(folder: Path, rows: list[Row]) -> list[Row]:
    """Write the table in order of name and the page in the order given. Gives the table's rows."""
    for template_text in _METHODS.values():
        kinds = _kinds(rows, template_text)
        usual = max(kinds, key=kinds.__getitem__, default="")
        for row in filter(_is_measured, rows):
            if (kind := template_text.format_map(row)) != usual:
                remark = f"This row has {kind}, and most have {usual}."
                row |= {key: f"{row[key]} {remark}".strip() for key in ("message", "notes")}
    by_name = sorted(rows, key=lambda row: row["study"])
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(COLUMNS)
    writer.writerows([_cell(row.get(key)) for key in COLUMNS] for row in by_name)
    write_text(folder / TABLE, table.getvalue())
    facts = {"rows": rows, "indices": [*map(Indices.of_row, rows)], "titles": MAIN}
    write_text(folder / INDEX, template(INDEX).render(**facts, warnings=mixed_methods(rows)))
    return by_name


def mixed_methods(rows: list[Row]) -> list[str]:
    """A sentence for each way in which the rows were not made alike."""
    sentences = []
    for difference, template_text in _METHODS.items():
        if len(kinds := _kinds(rows, template_text)) > 1:
            counts = ", ".join(f"{count} with {kind}" for kind, count in kinds.most_common())
            sentences.append(f"The rows {difference}: {counts}.")
    return sentences


def _is_measured(row: Row) -> bool:
    return bool(row["status"] != "failed" and row["review"] != "excluded")


def _kinds(rows: list[Row], template_text: str) -> Counter[str]:
    return Counter(sorted(template_text.format_map(row) for row in rows if _is_measured(row)))


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return round(value, 3) if isinstance(value, float) else value
