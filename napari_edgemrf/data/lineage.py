"""What a piece of work has seen of its saved versions, so that no save erases what it has not."""

import hashlib
from dataclasses import dataclass, field

from .edits import Decisions


def digest_of(*parts: object) -> str:
    """A short hash of anything that prints the same each time."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def digests(decisions: Decisions) -> set[str]:
    """A digest of each decision."""
    return {digest_of(*decision) for decision in decisions.items()}


@dataclass(frozen=True)
class Revision:
    """The place of a saved file's decisions in their history.

    Attributes
    ----------
    parent : the name of the revision that this one replaced
    withdrawn : digests of the decisions that earlier revisions held and this one does not
    inherited : for an autosave, digests of the saved decisions that it went on from
    """

    parent: str = ""
    withdrawn: tuple[str, ...] = ()
    inherited: tuple[str, ...] = ()

    def name(self, decisions: Decisions) -> str:
        """What the revision with these decisions is called."""
        return digest_of(self.parent, sorted(digests(decisions)))


@dataclass(eq=False)
class Lineage:
    """Shared by all the results of one editor, and changed whenever one of them is saved.

    Attributes
    ----------
    seen : by name, the revisions that were opened or written, each with the editor's step then
    revision, saved : the last of those, and its decisions
    """

    seen: dict[str, int] = field(default_factory=dict)
    revision: Revision = Revision()
    saved: Decisions = field(default_factory=dict)

    def note(self, revision: Revision, decisions: Decisions, step: int) -> None:
        """Note a revision that was opened or written."""
        self.seen.setdefault(revision.name(decisions), step)
        self.revision, self.saved = revision, decisions

    def branch(self, step: int) -> "Lineage":
        """A lineage of its own, for an editor that goes on from the result of `step`."""
        seen = {name: 0 for name, then in self.seen.items() if then <= step}
        return Lineage(seen, self.revision, self.saved)
