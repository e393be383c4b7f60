"""What each study of a results folder, and its subfolder, is called."""

import re
import secrets
from collections.abc import Iterator, Sequence
from itertools import count

from ..io.records import Record
from ..io.results_folder import ResultsFolder
from ..io.summary import FILES


def name_studies(
    folder: ResultsFolder, asked: Sequence[tuple[Record, str]], others: Sequence[Record]
) -> None:
    """Store records under the names asked for, with "-2" where another study has that name."""
    present = [(record, record.study) for record in others if record.listed]
    absent = [(record, record.study) for record in others if not record.listed]
    # Those that keep their names choose first, and those that have left choose last.
    in_turn = [*present, *sorted(asked, key=lambda pair: not _is_called(*pair)), *absent]
    folders, studies, changes = {*FILES}, set(), []
    for record, name in in_turn:
        options = _options(record, name)
        free = next(o for o in options if o[0].casefold() not in folders and o[1] not in studies)
        folders.add(free[0].casefold())
        studies.add(free[1])
        if free != (record.folder, record.study) or record.moving_from:
            changes.append((record, free))

    # Two studies may swap names, so each first steps aside.
    for record in (record for record, _ in changes if record.folder):
        with folder.changing(record.key) as now:
            folder.rename(now, f".moving-{secrets.token_hex(6)}", now.study)
            if now.key == record.folder:  # format 1 named the record's file for the study
                folder.rekey(now, secrets.token_hex(12))
            record.key = now.key
    for record, names in changes:
        if record.folder:
            with folder.changing(record.key) as now:
                folder.rename(now, *names)
            vars(record).update(vars(now))
        else:
            record.folder, record.study = names
            folder.store(record)


def _options(record: Record, name: str) -> Iterator[tuple[str, str]]:
    """The (folder, name in the summary) that a study could have, best first."""
    if _is_called(record, name):
        yield record.folder, record.study
    stem = re.sub(r"[^\w .()+=-]", "_", name).strip(". ")[:60] or "study"
    yield stem, name
    yield from ((f"{stem}-{copy}", f"{name}-{copy}") for copy in count(2))


def _is_called(record: Record, name: str) -> bool:
    settled = record.folder and not record.folder.startswith(".")
    return bool(settled and re.fullmatch(rf"{re.escape(name)}(-[2-9]|-[1-9]\d)?", record.study))
