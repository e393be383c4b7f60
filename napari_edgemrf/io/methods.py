"""A paragraph for a paper's methods that is true of one results folder."""

from collections import Counter

from .records import Record

_TAUGHT = {
    "default": "was trained on the ACDC data set [1] and follows its conventions",
    "sunnybrook": "was trained on the ACDC data set [1], and follows the conventions of the "
    "Sunnybrook data set [2] for the left ventricle",
    "paper": "uses no network, and outlines the endocardium from a click",
}
_REFERENCES = (
    "Bernard O, et al. Deep learning techniques for automatic MRI cardiac multi-structures "
    "segmentation and diagnosis: is the problem solved? IEEE Trans Med Imaging 2018.",
    "Radau P, et al. Evaluation framework for algorithms segmenting short axis cardiac MRI. "
    "MIDAS Journal 2009.",
    "Dreijer JF, Herbst BM, du Preez JA. Left ventricular segmentation from MRI datasets with edge "
    "modelling conditional random fields. BMC Med Imaging 2013.",
)


def methods(records: list[Record]) -> str:
    """Markdown."""
    states = Counter(record.state for record in records)
    used = [record.values for record in records if record.state not in ("failed", "excluded")]

    def count_of(name: str) -> int:
        return sum(values.get(name) is not None for values in used)

    def each(*names: str) -> list[tuple[tuple[str, ...], str]]:
        """The values that occur, each with words for how often unless it is the only one."""
        counts = Counter(tuple(_plain(values.get(name, "")) for name in names) for values in used)
        return [
            (kind, f" in {_studies(n)}" if len(counts) > 1 else "")
            for kind, n in counts.most_common()
        ]

    what = "Both ventricles were" if count_of("rv_ef_percent") else "The left ventricle was"
    sentences = [
        f"{what} outlined in short-axis cine images with napari-edgemrf, which minimises an "
        "edge-modelling Markov random field over all frames [3]."
    ]
    for (model, digest, version), where in each("model", "model_digest", "version"):
        taught = f", which {_TAUGHT[model]}" if model in _TAUGHT else ""
        sentences.append(
            f"Version {version} was used{where} with the model {model} ({digest}){taught}."
        )
    for (papillary,), where in each("papillary"):
        counted = "myocardial mass" if papillary == "mass" else "part of the cavity"
        sentences.append(
            f"Left-ventricular papillary muscles and trabeculae counted as {counted}{where}."
        )
    sentences.append(
        "Volumes are sums of contour areas times the distance between slices, in which a slice "
        "that the base or the apex passes through counts in part. Unless a reader chose them, "
        "end-diastole and end-systole are the frames of largest and smallest left-ventricular "
        "volume. Mass was taken at end-diastole, at 1.05 g/ml."
    )
    if confirmed := count_of("mapse_mm"):
        sentences.append(
            f"In {_studies(confirmed)}, the base of the left ventricle was the plane of the mitral "
            "hinges, which were tracked on long-axis views and confirmed by a reader."
        )
    if count_of("bsa_m2"):
        sentences.append("Body surface area is by Mosteller's formula.")
    if count_of("gcs_percent"):
        sentences.append(
            "Strain is Lagrangian from end-diastole, by feature tracking, and circumferential "
            "strain is of the mid-wall."
        )
    corrected = sum(bool(values["edited"]) for values in used)
    sentences.append(
        f"Of {_studies(len(records))}, {states['failed']} could not be segmented and "
        f"{states['excluded']} were excluded by a reader, which left {len(used)}. Of those, a "
        f"reader corrected {corrected} and accepted {states['accepted']}; {states['check']} were "
        "flagged by the automatic checks and not reviewed."
    )
    text = " ".join(sentences)
    cited = [f"[{n}] {each}" for n, each in enumerate(_REFERENCES, 1) if f"[{n}]" in text]
    return "\n\n".join(["# Methods", text, *cited]) + "\n"


def _studies(count: int) -> str:
    return f"{count} {'study' if count == 1 else 'studies'}"


def _plain(text: object) -> str:
    """A model is named for a user's file, which must not become markup."""
    return "".join(c if c.isalnum() or c in " .-" else " " for c in str(text))
