"""What stays on the user's machine, outside the results: where files lie, and unsaved work."""

import json
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from ..errors import EdgeMRFError
from .atomic import write_text


def state_file(kind: str, digest: str, suffix: str) -> Path:
    """The file of one kind for the images or the model with this digest."""
    folder = user_state_path("napari-edgemrf")
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder / kind / (re.sub(r"\W", "", digest)[:64] + suffix)


def remember(digest: str, path: Path, series: str | None = None) -> None:
    """Note where something was opened from. If that fails, the user is asked for it later."""
    with suppress(EdgeMRFError):
        place = {"path": str(path.absolute()), "series": series}
        write_text(state_file("places", digest, ".json"), json.dumps(place))


def recall(digest: str) -> tuple[Path, str | None] | None:
    """The path and series last remembered, if the path still exists."""
    with suppress(OSError, ValueError, KeyError):
        place = json.loads(state_file("places", digest, ".json").read_text("utf-8"))
        if Path(place["path"]).exists():
            return Path(place["path"]), place["series"]
    return None
