"""The errors that bad input causes."""

from collections.abc import Iterator
from contextlib import contextmanager


class EdgeMRFError(Exception):
    """Base of every error that bad input causes. Its message is one line for the user."""


class NoVentricleError(EdgeMRFError):
    """The images show no left ventricle in short axis."""


class SeveralStacksError(EdgeMRFError):
    """A DICOM export holds several stacks. `choices` maps each `series=` to a description."""

    def __init__(self, message: str, choices: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.choices = choices or {}


class DifferentImagesError(EdgeMRFError):
    """The images are not those that the saved work was made from."""


class MovedImagesError(EdgeMRFError):
    """Saved work was opened for editing, and its images are not where they were."""


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Blame a file for whatever its decoder raises: a damaged file can cause any exception."""
    try:
        yield
    except EdgeMRFError:
        raise
    except Exception as error:
        cause = one_line(getattr(error, "strerror", None) or error)[:200] or type(error).__name__
        raise EdgeMRFError(f"{name} cannot be read as {kind}: {cause}") from error


def one_line(text: object) -> str:
    """Text with its line breaks and control characters turned into single spaces."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
