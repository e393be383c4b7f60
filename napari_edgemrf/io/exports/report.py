"""One page about a study, and its overview as a picture and as a movie."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...data.work import is_corrected
from ...errors import EdgeMRFError
from ...motion import with_tracks
from ...plots import overview, svg
from ...plots.sheet import sheet
from ..images import with_images
from .pages import render

if TYPE_CHECKING:
    from ...result import Result
    from ..records import Record

TERMS = {
    "Ejection fraction": "the share of the left ventricle's blood that a beat ejects",
    "Mass": "of the left ventricle's muscle, at ED",
    "Papillary mass": "muscle inside the cavity, found by its darkness",
    "Circumferential strain": "the mid-wall's greatest change of length from ED",
    "Radial strain": "the wall's greatest thickening from ED",
    "Systolic strain rate": "the fastest circumferential shortening",
    "Early diastolic rate": "the fastest lengthening in early filling",
    "Time to peak strain": "from ED; the mean over segments",
    "Its spread": "the standard deviation over segments",
    "Twist": "the apex's rotation less the base's",
    "Mitral annular excursion": "its greatest descent from ED, on the long-axis views",
    "Long-axis shortening": "of the distance from the annulus to the outer apex",
    "Slices at ED": "the sum of the slices' shares",
    "EDV index": "an index is per body surface area",
}


def write_report(result: Result, path: Path, record: Record | None = None) -> None:
    """Write the page, with the review that a results folder's `record` holds."""
    indices, known = result.indices(), result.acquisition
    tiles, crop = overview.rows(result, indices), overview.Crop.of(result, indices)
    data = {
        "tiles": overview.page_tiles(with_tracks(result), crop, tiles, indices.key_frames[0]),
        "pictures": overview.page_pictures(result, crop, overview.frames_of(result, tiles)),
    }
    drawn = svg.page_figures(result.segments(), result.strain(), indices if known.linked else None)
    page = render(
        "report",
        overview.page_source("js"),
        overview_css=overview.page_source("css"),
        name=record.study if record else result.study.name if result.study else "Saved work",
        result=result,
        indices=indices,
        record=record,
        excluded=record and record.review == "excluded",
        reviewed=(
            record and record.reviewer and f" by {record.reviewer} on {record.reviewed_at[:10]}"
        )
        or "",
        corrected=is_corrected(result),
        notes=[(note, _places(note, tiles)) for note in result.notes],
        doubts=result.doubts(),
        cut=known.shape[0] * (known.linked and known.shape[0] > overview.MAX_FRAMES),
        terms=TERMS,
        figures=drawn,
        data=data,
    )
    path.write_text(page, "utf-8", errors="replace", newline="")


def write_figure(result: Result, path: Path) -> None:
    """Write every slice at ED above ES as a PNG."""
    sheet(with_images(result), result.indices(strain=False), moving=False)[0].save(path)


def write_movie(result: Result, path: Path) -> None:
    """Write every slice through the beat as a GIF."""
    if not result.acquisition.linked:
        raise EdgeMRFError("A movie needs frames that follow one another.")
    first, *others = sheet(with_images(result), result.indices(strain=False), moving=True)
    duration: Any = max(result.acquisition.frame_ms or 40, 20)
    first.save(path, save_all=True, append_images=others, duration=duration, loop=0)


def _places(note: str, tiles: dict[str, list[overview.Tile]]) -> list[tuple[int, int]]:
    """The (frame, slice) of the images that a note names, or else of one that shows its point."""
    row = next(iter(tiles.values()))
    lists = re.findall(r"slices?(?:\(s\))? (\d+(?:(?:, | and )\d+)*)", note, re.I)
    named = [int(z) for each in lists for z in re.findall(r"\d+", each)]
    usual = row[0] if "base" in note else row[-1] if "apex" in note else row[len(row) // 2]
    frame = re.search(r"Frame (\d+)", note)
    return [(int(frame[1]) if frame else usual.frame, z) for z in named[:4] or [usual.slice]]
