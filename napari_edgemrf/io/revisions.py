"""Replace saved work without losing any: refuse what would, and keep what is replaced.

The caller holds a lock on the file.
"""

import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

from ..arrays import PathLike
from ..data.checking import checking_arguments
from ..data.lineage import Revision, digests
from ..data.work import Work, decisions_of
from ..errors import ConflictError, EdgeMRFError
from ..motion import with_tracks
from . import autosave, local_state, work_file
from .atomic import writing

VERSIONS = ".versions"
_ADVICE = "Open it and correct that, save under another name, or pass overwrite=True."


def protect(path: Path, work: Work) -> None:
    """Raise if `path` belongs to other images, or holds decisions that `work` has not seen."""
    if not zipfile.is_zipfile(path):
        return
    theirs = work_file.read(path)
    if theirs.images_digest != work.images_digest:
        raise ConflictError(path, "holds the work on other images. Save under another name.")
    revision, decided = theirs.lineage.revision, theirs.lineage.saved
    if work.lineage.seen.get(revision.name(decided), work.step + 1) <= work.step:
        return
    ours = digests(decisions_of(work))
    brought_back = ours & digests(work.lineage.saved) & set(revision.withdrawn)
    if brought_back or digests(decided) - ours:
        raise ConflictError(path, f"holds corrections that would be lost. {_ADVICE}")


def write(path: Path, work: Work) -> None:
    """Write the next revision, and keep the file that it replaces."""
    decisions, revision = decisions_of(work), _next_revision(path, work)
    with writing(path) as draft:
        work_file.write(draft, with_tracks(work), revision)
        if path.is_file() and path.stat().st_size and not work_file.is_same(path, draft):
            number = max((int(kept.stem) for kept in versions(path)), default=0) + 1
            kept = path.parent / VERSIONS / path.name / f"{number:04}{work_file.SUFFIX}"
            with writing(kept) as copy:
                shutil.copy2(path, copy)
    work.lineage.note(revision, decisions, work.step)
    autosave.forget_saved(work)
    if work.study and work.study.path:
        local_state.remember(work.images_digest, work.study.path, work.study.series)
    if work.model and work.model.path:
        local_state.remember(work.model.digest, work.model.path)


@checking_arguments
def versions(path: PathLike) -> list[Path]:
    """The files that saving to `path` has replaced, newest first. `load` opens any of them.

    Examples
    --------
    >>> earlier = [em.load(path) for path in em.versions("work.edgemrf")]
    """
    kept = Path(path).parent.joinpath(VERSIONS, Path(path).name).glob(f"*{work_file.SUFFIX}")
    return sorted((file for file in kept if file.stem.isdecimal()), key=lambda f: -int(f.stem))


def _next_revision(path: Path, work: Work) -> Revision:
    before = work.lineage
    with suppress(EdgeMRFError):
        before = work_file.read(path).lineage
    ours, theirs = digests(decisions_of(work)), digests(before.saved)
    if ours == theirs:
        return before.revision
    withdrawn = {*before.revision.withdrawn, *theirs} - ours
    return Revision(before.revision.name(before.saved), tuple(sorted(withdrawn)))
