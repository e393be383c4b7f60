"""The errors that bad input causes."""

from collections.abc import Iterator
from contextlib import contextmanager


class EdgeMRFError(Exception):
    """Base of every error that bad input causes. Its message is one line for the user.

    Examples
    --------
    >>> try:
    ...     em.open_study("nowhere")
    ... except em.EdgeMRFError as error:
    ...     print(error)
    """


class FileError(EdgeMRFError):
    """Something is wrong with a file or folder.

    Its path may name the patient, and a library's `cause` may quote the path. `problem` does not.
    """

    def __init__(self, file: object, problem: str, cause: str = "") -> None:
        super().__init__(str(file), problem, cause)
        self.file, self.problem, self.cause = str(file), problem, cause

    def __str__(self) -> str:
        return f"{self.file} {self.problem}{f': {self.cause}' if self.cause else ''}"


class NoVentricleError(EdgeMRFError):
    """The images show no left ventricle in short axis."""


class SeveralStacksError(FileError):
    """A DICOM export holds several stacks. `choices` maps each `series=` to a description."""

    def __init__(self, file: object, problem: str, choices: dict[str, str]) -> None:
        super().__init__(file, problem, "; ".join(choices.values()))
        self.args, self.choices = (self.file, problem, choices), choices


class ConflictError(FileError):
    """A save or a review was refused, as it would replace work that has not been seen."""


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
        raise FileError(name, f"cannot be read as {kind}", cause) from error


def shareable(error: BaseException) -> str:
    """What went wrong, with no path in it."""
    if isinstance(error, FileError):
        return one_line(f"A file or folder {error.problem.rstrip('.')}.")
    if isinstance(error, EdgeMRFError):
        return one_line(error)
    return f"It was stopped by a {type(error).__name__}."


def one_line(text: object) -> str:
    """Text with its line breaks and control characters turned into single spaces."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
