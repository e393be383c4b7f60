"""Which study of a results folder each listed one is."""

import os
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..data.lineage import digest_of
from ..errors import EdgeMRFError, one_line
from ..io.records import Record
from ..io.results_folder import ResultsFolder
from .listing import Entry
from .naming import name_studies


@dataclass(eq=False)
class Listed:
    """An entry with the digests that its `Record` is found by, and that record once it is."""

    entry: Entry
    source: str
    place: str
    files: str
    images: str = ""
    record: Record | None = None

    @classmethod
    def of(cls, entry: Entry, ignored: Path) -> "Listed":
        """From the names, sizes and times of the study's files, outside the folder `ignored`."""
        inside = (Path(at, name) for at, _, names in os.walk(entry.path) for name in names)
        files = entry.parts or (entry.path, *inside)
        stamps = []
        for file in files:
            with suppress(OSError):
                if file.is_file() and not file.is_relative_to(ignored):
                    stamps.append((file.name, file.stat().st_size, file.stat().st_mtime_ns))
        place = entry.path.resolve()
        source = digest_of(place, entry.name, entry.series)
        return cls(entry, source, digest_of(place), digest_of(source, sorted(stamps)))


def assign(
    folder: ResultsFolder,
    paths: Sequence[Path],
    entries: Sequence[Entry],
    images_of: Callable[[list[Entry]], Iterable[str]],
) -> tuple[list[Listed], int]:
    """Give each entry a record and a name, and retire the studies that `paths` no longer name.

    `images_of` gives the digests of some entries' pixels, empty for one that cannot be read.
    Also gives how many studies have left.
    """
    studies = [Listed.of(entry, folder.path) for entry in entries]
    if twice := [source for source, n in Counter(s.source for s in studies).items() if n > 1]:
        name = next(study.entry.name for study in studies if study.source == twice[0])
        raise EdgeMRFError(f"{name} is listed twice, in different ways.")
    with folder.lock("the list"):
        others = _match(studies, folder.stored(), images_of)
        gone = _superseded(paths, studies, others)
        leaving = [record for record in others if record.listed and record.listing in gone]
        for record in leaving:
            with folder.changing(record.key) as now:
                now.listed = record.listed = False
                folder.retire(now)
        records = [study.record or Record(secrets.token_hex(12)) for study in studies]
        name_studies(folder, list(zip(records, map(_shown, studies), strict=True)), others)
        for study, record in zip(studies, records, strict=True):
            study.record = record
            _enlist(folder, study, record)
    return studies, len(leaving)


def _match(
    studies: list[Listed], records: list[Record], images_of: Callable[[list[Entry]], Iterable[str]]
) -> list[Record]:
    """Pair studies with records, by the surest signs first. Gives the records that are left."""
    free = {record.key: record for record in records}

    def pair(ours: Callable[[Listed], object], theirs: Callable[[Record], object]) -> None:
        waiting = defaultdict(list)
        for record in free.values():
            waiting[theirs(record)].append(record)
        for study in studies:
            if not study.record and (sign := ours(study)) and waiting[sign]:
                study.record = free.pop(waiting[sign].pop(0).key)

    pair(lambda s: s.files, lambda r: r.files)
    if any(record.images for record in free.values()):
        unknown = [study for study in studies if not study.record]
        for study, digest in zip(unknown, images_of([s.entry for s in unknown]), strict=True):
            study.images = digest
    pair(lambda s: s.images and (s.images, _shown(s)), lambda r: (r.images, r.study))
    pair(lambda s: s.images and (s.images, s.place), lambda r: (r.images, r.place))
    pair(lambda s: s.images, lambda r: r.images)
    # What is left has other images than before, or could not be read then or now.
    pair(lambda s: s.source, lambda r: r.source)
    pair(lambda s: (s.place, _shown(s)), lambda r: (r.place, r.study))
    pair(lambda s: not s.images and s.place, lambda r: r.place)
    pair(lambda s: s.place, lambda r: not r.images and r.place)
    pair(_shown, lambda r: not r.images and r.study)
    return list(free.values())


def _listing(path: Path) -> str:
    return digest_of(path.resolve())


def _superseded(paths: Sequence[Path], studies: list[Listed], others: list[Record]) -> set[str]:
    """The lists and folders of this run, and earlier ones that have been renamed or replaced.

    That shows in that half their studies are listed now, unless by a folder inside the old one.
    """
    taken: Counter[str] = Counter()
    for study in studies:
        if (record := study.record) and record.listed and (path := study.entry.listed_in):
            inside = path.is_dir() and record.listing in map(_listing, path.resolve().parents)
            taken[record.listing] += not inside
    left = Counter(record.listing for record in others if record.listed)
    replaced = {listing for listing, n in taken.items() if listing and n >= max(left[listing], 1)}
    return replaced | set(map(_listing, paths))


def _shown(study: Listed) -> str:
    return one_line(study.entry.name)


def _enlist(folder: ResultsFolder, study: Listed, record: Record) -> None:
    """Note how a study is listed now."""
    facts: dict[str, object] = {"source": study.source, "place": study.place, "listed": True}
    if path := study.entry.listed_in:
        facts["listing"] = _listing(path)
    if path and path.is_file():
        facts["own"] = dict(study.entry.own)
    if any(getattr(record, name) != value for name, value in facts.items()):
        with folder.changing(record.key) as now:
            vars(now).update(facts)
            folder.store(now)
            study.record = now
