"""An editor's work as it stands against its file and its autosave."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from ..data.edits import Decisions, Edits, Papillary
from ..data.lineage import Lineage, digest_of, digests
from ..data.work import Work, decisions_of, settings_of
from ..io import autosave
from ..result import Result
from .state import State


@dataclass(frozen=True)
class Recoverable:
    """Work on the same images that was never saved: when, and how many corrections it would add."""

    path: Path
    time: float
    corrections: int
    work: Work

    def __str__(self) -> str:
        count = f"{self.corrections} unsaved correction{'s' if self.corrections > 1 else ''}"
        return f"{count} from {time.strftime('%d %b %Y, %H:%M', time.localtime(self.time))}"


class Document:
    """Knows which of an editor's settings a user chose, and which decisions are on disk."""

    def __init__(self, start: State, source: Result | None, path: Path | None) -> None:
        self.path = path
        self.papillary: Papillary = source.provenance.papillary if source else "cavity"
        self._start, self._source = start, source
        self._lineage = source.lineage.branch(source.step) if source else Lineage()
        if source and not self._lineage.seen:
            self._lineage.saved = decisions_of(source)
        self._autosave: autosave.Autosave | None = None
        self._declined: set[Path] = set()
        self._restored: list[Recoverable] = []

    def stamped(self, result: Result, state: State, step: int) -> Result:
        """The result of a state, as this document's."""
        made = replace(result.provenance, adjusted=self._adjusted(state), papillary=self.papillary)
        return replace(result, provenance=made, lineage=self._lineage, step=step)

    def is_saved(self, state: State) -> bool:
        """Whether a state has just the decisions that were last opened or saved."""
        return self._decisions(state) == self._lineage.saved

    def autosave(self, result: Result) -> None:
        """Keep a result if it is unsaved, and nothing if not."""
        if decisions_of(result) != self._lineage.saved:
            self._autosave = self._autosave or autosave.Autosave(result.images_digest)
            self._autosave.keep(result)
        elif self._autosave:
            self._autosave.clear()
        for offer in self._restored:
            if self._merged_into(decisions_of(result), offer.work) == decisions_of(result):
                autosave.discard(offer.path)

    def recoverable(self, state: State) -> Recoverable | None:
        """The newest autosave of another editor that would change `state`."""
        own, ours = self._autosave and self._autosave.path, self._decisions(state)
        for path, when, work in autosave.left_behind(state.study.digest):
            if path != own and path not in self._declined:
                merged = self._merged_into(ours, work)
                if about := [k for k in merged | ours if merged.get(k) != ours.get(k)]:
                    # Counting a slice, on however many frames and walls, is one correction.
                    count = len({k[::3] if k[0] == "counted" else k for k in about})
                    return Recoverable(path, when, count, work)
        return None

    def restored(self, state: State, unsaved: Work) -> State:
        """`state` with the decisions of an autosave, but for those overruled by newer work."""
        ours = self._decisions(state)
        merged = self._merged_into(ours, unsaved)
        theirs = State.of(replace(Result(**vars(unsaved)), study=state.study))

        def takes(name: str) -> bool:
            untouched = not self._lineage.seen and (name,) not in ours
            return untouched or merged.get((name,)) != ours.get((name,))

        known = unsaved.acquisition
        facts = {"spacing": known.spacing} if takes("spacing") else {}
        body = {"height_cm": known.height_cm, "weight_kg": known.weight_kg} if takes("body") else {}
        model = theirs.model if takes("model") else state.model
        theta = theirs.theta if takes("theta") or model != state.model else state.theta
        study = state.study.with_facts(**facts, **body)
        study = state.study if study.acquisition == state.study.acquisition else study
        return State(
            study, model, theta if model == theirs.model else state.theta, Edits.of(merged)
        )

    def decline(self, offer: Recoverable, restored: bool) -> None:
        """Offer an autosave no more. One that was `restored` stays until ours holds its work."""
        self._declined.add(offer.path)
        if restored:
            self._restored.append(offer)
        else:
            autosave.discard(offer.path)

    def _adjusted(self, state: State) -> tuple[str, ...]:
        before = self._source.provenance.adjusted if self._source else ()
        start, now = self._start.settings(), state.settings()
        adjusted = [name for name in now if name in before or now[name] != start[name]]
        reset = "theta" in before and self._start.theta != state.theta == state.model.theta
        return tuple(name for name in adjusted if not (name == "theta" and reset))

    def _decisions(self, state: State) -> Decisions:
        now = state.settings()
        if self._source and state.model == self._start.model:
            now["model"] = settings_of(self._source)["model"]
        return state.edits.decisions() | {(name,): now[name] for name in self._adjusted(state)}

    def _merged_into(self, ours: Decisions, unsaved: Work) -> Decisions:
        lineage, theirs = self._lineage, unsaved.lineage.revision
        given_up = digests(lineage.saved) - digests(ours)
        given_up |= set(lineage.revision.withdrawn) & set(theirs.inherited)
        added = {k: v for k, v in decisions_of(unsaved).items() if digest_of(k, v) not in given_up}
        merged = added | {k: v for k, v in ours.items() if digest_of(k, v) not in theirs.withdrawn}
        if merged.get(("ed_frame",)) == merged.get(("es_frame",), -1):
            del merged[("es_frame",) if ("ed_frame",) in ours else ("ed_frame",)]
        return merged
