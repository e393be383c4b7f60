"""Models on disk: the shipped ones, and `.edgemodel` files (docs/formats.md)."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import FiniteFloat, PositiveFloat, TypeAdapter

from ..arrays import PathLike
from ..data.checking import checking_arguments
from ..data.model import QUICK_WALLS, Calibration, Model
from ..data.structures import STRUCTURES
from ..errors import EdgeMRFError, reading
from ..geometry.polar import RAYS, Grid
from . import migrations
from .atomic import writing

SHIPPED = ("default", "sunnybrook", "paper")
SUFFIX = ".edgemodel"
MAX_MEMBER_BYTES = 256 * 2**20
_FOLDER = Path(__file__).parents[1] / "models"


@dataclass(frozen=True)
class _Description:
    """What `model.json` holds."""

    theta: dict[str, float]
    mu: tuple[FiniteFloat, ...]
    licence: str
    networks: tuple[str, ...]
    structures: tuple[str, ...]
    grid: Grid
    heart_mm: PositiveFloat | None
    calibration: Calibration


def describe(model: Model) -> str:
    """All of a model but its networks, as JSON."""
    facts: Any = {spec.name: getattr(model, spec.name) for spec in fields(_Description)}
    known = _Description(**facts | {"networks": sorted(model.networks)})
    return json.dumps({"format": migrations.FORMAT, **asdict(known)}, indent=1) + "\n"


def write_model(path: PathLike, model: Model) -> None:
    """Write a model file that holds its own networks."""
    with writing(path) as draft, zipfile.ZipFile(draft, "w") as file:
        file.writestr("model.json", model.description())
        for name, network in model.networks.items():
            file.writestr(f"{name}.onnx", network)


@checking_arguments
def load_model(model: Model | PathLike = "default") -> Model:
    """A shipped model by name ("default", "sunnybrook", "paper"), or one from a file.

    Examples
    --------
    >>> model = em.load_model("sunnybrook")
    """
    if isinstance(model, Model):
        return model
    if model in SHIPPED:
        return _shipped(str(model))
    path = Path(model)
    if not path.exists():
        raise EdgeMRFError(f"There is no model {path}. Give a file or one of {', '.join(SHIPPED)}.")
    with reading(path, "a model"), zipfile.ZipFile(path) as file:
        if any(member.file_size > MAX_MEMBER_BYTES for member in file.infolist()):
            raise ValueError(f"a part of it claims over {MAX_MEMBER_BYTES >> 20} MiB")
        model = _parsed(path.stem, file.read("model.json"), lambda role: file.read(f"{role}.onnx"))
        return replace(model, path=path.absolute())


def shipped_file(name: str, role: str) -> str:
    """The file of a shipped model's network. All share one locator."""
    return f"{role.replace('walls', name)}.onnx"


@cache
def _shipped(name: str) -> Model:
    text = (_FOLDER / f"{name}.json").read_bytes()
    return _parsed(name, text, lambda role: (_FOLDER / shipped_file(name, role)).read_bytes())


def _parsed(name: str, text: bytes, network: Callable[[str], bytes]) -> Model:
    known = TypeAdapter(_Description).validate_python(migrations.model(json.loads(text)))
    if known.networks and set(known.networks) - {QUICK_WALLS} != {"locator", "walls"}:
        raise ValueError("it must hold both networks or none")
    if len(known.mu) not in (0, RAYS):
        raise ValueError(f"its mu must be empty, or {RAYS} numbers")
    if not known.structures or known.structures != tuple(STRUCTURES)[: len(known.structures)]:
        raise ValueError(f"its structures must be the first of {', '.join(STRUCTURES)}")
    if not 0 < known.grid.inner_mm < known.grid.outer_mm:
        raise ValueError("its grid must run outward")
    facts: Any = vars(known) | {"networks": {role: network(role) for role in known.networks}}
    return Model(name, **facts)
