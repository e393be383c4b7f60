"""A results folder's tables and its index."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..analysis.indices import LABELS, MAIN, Indices
from ..analysis.regional import SEGMENTS
from .atomic import write_text
from .exports.pages import render
from .methods import methods
from .records import Record, Row

TABLE, SEGMENTS_TABLE, INDEX, METHODS = FILES = (
    "summary.csv",
    "segments.csv",
    "index.html",
    "methods.md",
)
COLUMNS = (
    *("study", "status", "message", *LABELS, "notes", "confidence", "papillary", "model"),
    *("model_digest", "version", "edited", "review", "review_reason", "reviewer", "reviewed_at"),
    "folder",
)
SEGMENT_COLUMNS = (
    *("ed_thickness_mm", "es_thickness_mm", "thickening_percent"),
    *("peak_circumferential_percent", "peak_radial_percent", "time_to_peak_ms"),
)
STATES = "check", "failed", "ok", "accepted", "excluded"
ROWS_A_PAGE, BINS = 200, 15
# What the rows of one table should share, and how to say what a row has.
_METHODS = {
    "were made by different models": "model {model} ({model_digest})",
    "count the papillary muscles differently": "papillary muscles as {papillary}",
}


def write_summary(folder: Path, records: list[Record]) -> list[Row]:
    """Write all of `FILES`, from records that are most doubtful first. Gives the table's rows."""
    records = sorted(records, key=lambda record: STATES.index(record.state))
    rows = [record.row() for record in records]
    for template_text in _METHODS.values():
        kinds = _kinds(rows, template_text)
        usual = max(kinds, key=kinds.__getitem__, default="")
        for row in filter(_is_measured, rows):
            if (kind := template_text.format_map(row)) != usual:
                remark = f"This row has {kind}, and most have {usual}."
                row |= {key: f"{row[key]} {remark}".strip() for key in ("message", "notes")}
    by_name = sorted(rows, key=lambda row: row["study"])
    own = [*dict.fromkeys(title for record in records for title in record.own)]
    titles = *COLUMNS, *own
    write_table(folder / TABLE, titles, ([row.get(key) for key in titles] for row in by_name))
    write_table(
        folder / SEGMENTS_TABLE,
        ("study", "segment", "name", *SEGMENT_COLUMNS),
        _segment_rows(records),
    )
    write_text(folder / METHODS, methods(records))
    states = [record.state for record in records]
    page = render(
        "index",
        rows=list(zip(rows, map(Indices.of_row, rows), states, strict=True)),
        counts=Counter(states),
        own=own,
        titles=MAIN,
        histograms=_histograms(rows),
        warnings=mixed_methods(rows),
        page=ROWS_A_PAGE,
    )
    write_text(folder / INDEX, page)
    return by_name


def write_table(path: Path, titles: Iterable[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which text stays text."""
    table = io.StringIO()
    csv.writer(table).writerows(map(_cell, row) for row in (titles, *rows))
    write_text(path, table.getvalue())


def _segment_rows(records: list[Record]) -> Iterable[Sequence[object]]:
    for record in sorted(records, key=lambda record: record.study):
        if record.segments and record.state not in ("failed", "excluded"):
            columns = [
                record.segments.get(name, [None] * len(SEGMENTS)) for name in SEGMENT_COLUMNS
            ]
            for number, cells in enumerate(zip(SEGMENTS, *columns, strict=True), 1):
                yield record.study, number, *cells


def _histograms(rows: list[Row]) -> dict[str, tuple[list[float], float, float]]:
    """By title, the heights of the bars from 0 to 1, and the range that they span."""
    found = {}
    for name in (*MAIN, "gcs_percent"):
        if len(values := [row[name] for row in rows if row.get(name) is not None]) > 2:
            counts, edges = np.histogram(values, BINS)
            found["{} ({})".format(*LABELS[name])] = (
                (counts / counts.max()).round(2).tolist(),
                edges[0],
                edges[-1],
            )
    return found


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
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    if is_formula and not re.fullmatch(r"-\d+(\.\d+)?", str(value)):
        return f"'{value}"
    return round(value, 3) if isinstance(value, float) else value
