"""All that decides an editor's contours, as one value."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ..data.edits import Edits
from ..data.model import Model
from ..data.study import Study
from ..data.work import settings
from ..errors import EdgeMRFError
from ..io import local_state
from ..io.model_file import SHIPPED, load_model
from ..result import Result


@dataclass(frozen=True)
class State:
    """The images with their spacing and the body size, the model, its weights and the edits."""

    study: Study
    model: Model
    theta: dict[str, float]
    edits: Edits

    @classmethod
    def of(cls, result: Result) -> "State":
        """The state of a result, with its own model if that is at hand, or else the nearest."""
        assert result.study
        made, model = result.provenance, result.model
        if model is None and (place := local_state.recall(made.model_digest)):
            with suppress(EdgeMRFError):
                model = load_model(place[0])
        nearest = "default" if result.theta["learned"] or result.orientation else "paper"
        model = model or load_model(made.model if made.model in SHIPPED else nearest)
        return cls(result.study, model, result.theta, result.edits)

    @property
    def needs_click(self) -> bool:
        """Whether the model waits to be shown the ventricle."""
        return not (self.model.networks or self.edits.clicks)

    def settings(self) -> dict[str, object]:
        """All but the edits, as `work.settings`."""
        return settings(self.model.digest, self.theta, self.study.acquisition)

    def following(self, before: "State", after: "State") -> "State":
        """This state with the changes that led from one other state to another."""
        changed = {k: v for k, v in vars(after).items() if v != getattr(before, k)}
        if after.model != before.model or self.model != before.model:
            # Weights belong to their model.
            changed["theta"] = (after if "model" in changed else self).theta
        old, new = before.edits.decisions(), after.edits.decisions()
        kept = {k: v for k, v in self.edits.decisions().items() if k in new or k not in old}
        made = {k: v for k, v in new.items() if old.get(k) != v}
        changed["edits"] = Edits.of(kept | made)
        return replace(self, **changed)
