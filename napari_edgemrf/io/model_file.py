"""Models on disk: the shipped ones, and `.edgemodel` files (docs/formats.md)."""

import json
import math
import zipfile
from functools import cache
from pathlib import Path

from ..arrays import PathLike
from ..data.checking import checking_arguments
from ..data.model import FORMAT, Model
from ..errors import EdgeMRFError, reading
from .atomic import writing

SHIPPED = ("default", "sunnybrook", "paper")
SUFFIX = ".edgemodel"
MAX_MEMBER_BYTES = 256 * 2**20
MU_LENGTH = 64
_FOLDER = Path(__file__).parents[1] / "models"


def write_model(path: PathLike, model: Model) -> None:
    """Write a model file that holds its own networks."""
    with writing(path) as draft, zipfile.ZipFile(draft, "w") as file:
        file.writestr("model.json", model.description())
        for name, network in model.networks.items():
            file.writestr(f"{name}.onnx", network)


@checking_arguments
def load_model(model: Model | PathLike = "default") -> Model:
    """A shipped model by name ("default", "sunnybrook", "paper"), or one from a file."""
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
        facts = json.loads(file.read("model.json"))
        if facts["format"] != FORMAT:
            raise ValueError(f"its format is {facts['format']}; update napari-edgemrf")
        if sorted(facts["networks"]) not in ([], ["locator", "walls"]):
            raise ValueError("it must hold both networks or none")
        networks = {name: file.read(f"{name}.onnx") for name in facts["networks"]}
        mu = tuple(map(float, facts["mu"]))
        if len(mu) not in (0, MU_LENGTH) or not all(map(math.isfinite, mu)):
            raise ValueError(f"its mu must be empty, or {MU_LENGTH} numbers")
        return Model(path.stem, facts["theta"], mu, networks, facts["licence"], path.absolute())


@cache
def _shipped(name: str) -> Model:
    facts = json.loads((_FOLDER / f"{name}.json").read_text("utf-8"))
    files = {"walls": f"{name}.onnx", "locator": "locator.onnx"}
    networks = {role: (_FOLDER / files[role]).read_bytes() for role in facts["networks"]}
    return Model(name, facts["theta"], tuple(facts["mu"]), networks, facts["licence"])
