"""Write docs/reference.md from the docstrings. Its examples run in order, as one of the tests."""

import doctest
import inspect
import re
from functools import cached_property
from pathlib import Path

import napari_edgemrf as em

PAGE = Path(__file__).parents[1] / "docs/reference.md"
START = """# Reference

Everything here is `em.NAME`, and `edgemrf COMMAND --help` describes the command line. Frames and
slices count from 0. Points are (row, col) of `study.images`, with pixel centres at whole numbers.
The structures are `"endo"`, `"epi"` and `"rv"`. Each example goes on from those above it.
`scripts/reference.py` writes this page from the docstrings.

```python
import napari_edgemrf as em
```
"""
SECTIONS = {
    "Studies": "open_study Study sample make_phantom real_sample",
    "Segmenting": "segment load_model Model WEIGHTS",
    "Results": "Result Indices Strain load versions export plots",
    "Correcting": "Edits Pin Drawing Point Landmarks Editor view Viewer open_in_napari",
    "Cohorts and training": "segment_cohort table compare train evaluate polar centers",
    "Errors": "EdgeMRFError NoVentricleError SeveralStacksError MovedImagesError "
    "DifferentImagesError ConflictError",
}
# Users get these from the library, and do not make them.
UNSIGNED = ("Result", "Indices", "Strain", "Model", "Viewer")


def signed(name, thing):
    if name in UNSIGNED or name.endswith("Error") or not callable(thing):
        return name
    signature = inspect.signature(thing)
    bare = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    return f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}"


def sections(thing):
    """A docstring's parts by heading."""
    _, *parts = re.split(r"^(\w*)\n-{3,}\n", f"\n---\n{inspect.getdoc(thing)}", flags=re.M)
    return dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def entries(text):
    for names, meaning in re.findall(r"^(\S.*?) : (.*(?:\n .*)*)", text, re.M):
        yield f"- `{names.replace(', ', '`, `')}`: {' '.join(meaning.split())}"


def members(thing):
    own = vars(thing) if thing is not em.plots else {k: getattr(thing, k) for k in thing.__all__}
    for name, member in own.items():
        is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if is_code and not name.startswith("_"):
            yield f"- `{signed(name, member)}`: {' '.join(sections(member)[''].split())}"


def described(name):
    thing = getattr(em, name)
    yield f"### {name}"
    if name == "WEIGHTS":
        yield "The entries of θ, each with its `name`, `effect`, `equation` and slider's range."
        yield "\n".join(f"- `{weight.name}`: {weight.effect}." for weight in thing)
        return
    if (call := signed(name, thing)) != name:
        yield f"`{call}`"
    parts = sections(thing)
    examples = doctest.DocTestParser().get_examples(parts.pop("Examples", ""))
    yield parts.pop("")
    lists = {title: list(entries(text)) for title, text in parts.items()}
    if inspect.isclass(thing) or thing is em.plots:
        lists["Members"] = [*lists.pop("Attributes", []), *members(thing)]
    yield from (f"{title}:\n\n" + "\n".join(lines) for title, lines in lists.items() if lines)
    if examples:
        code = re.sub(r" +# doctest.*", "", "".join(each.source for each in examples))
        # The tests run only the blocks that are marked "python".
        yield f"```{'py' if examples[0].options else 'python'}\n{code}```"


def page():
    parts = [START.strip()]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(part for name in names.split() for part in described(name))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
