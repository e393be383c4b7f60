"""A results folder's summary in Python."""

from typing import Any

from ..analysis.indices import LABELS
from ..arrays import PathLike
from ..data.checking import checking_arguments
from ..io.results_folder import ResultsFolder
from ..io.summary import COLUMNS


@checking_arguments
def table(folder: PathLike) -> Any:
    """The summary as a pandas DataFrame with a row for each study, true to the saved work.

    Examples
    --------
    >>> em.table("results").query("status == 'ok'").ef_percent.mean()
    """
    import pandas

    records = sorted(ResultsFolder.existing(folder).records(), key=lambda record: record.study)
    own = [*dict.fromkeys(title for record in records for title in record.own)]
    frame = pandas.DataFrame([record.row() for record in records], columns=[*COLUMNS, *own])
    for title in own:
        given = frame[title].where(frame[title] != "")
        if (numbers := pandas.to_numeric(given, errors="coerce")).count() == given.count():
            frame[title] = numbers
    return frame.astype(dict.fromkeys(LABELS, float))
