"""Pages that are one file each, and fetch nothing."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def _template(name: str) -> Any:
    import jinja2

    loader = jinja2.PackageLoader(__package__)
    return jinja2.Environment(loader=loader, autoescape=True).get_template(name)


def render(page: str, before: str = "", /, **facts: Any) -> str:
    """A template that escapes all it is given. Only its own script, after `before`, may run."""
    own = Path(__file__).with_name("templates") / f"{page}.js"
    script = before + (own.read_text("utf-8") if own.exists() else "")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return str(_template(f"{page}.html").render(**facts, script=script, script_hash=digest))
