"""Two editors and a cohort run share one folder, and any of them may be killed at any write."""

import json
import shutil
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from results import summary, write_studies

import napari_edgemrf as em
from napari_edgemrf.cohort import run, workers
from napari_edgemrf.io import results_folder
from napari_edgemrf.io.results_folder import ResultsFolder

STUDIES = 2
WHO, WHICH = st.sampled_from("AB"), st.sampled_from([0, 0, 1])
KILLS = st.none() | st.integers(0, 7)


class Killed(BaseException):
    pass


@contextmanager
def killed_after(writes):
    """Let so many files of the results be replaced or renamed, and none from then on."""
    left = [float("inf") if writes is None else writes]

    def counted(method):
        def call(path, *args, **kwargs):
            left[0] -= "out" in path.parts
            if left[0] < 0:
                raise Killed
            return method(path, *args, **kwargs)

        return call

    methods = {name: counted(getattr(Path, name)) for name in ("replace", "rename")}
    with patch.multiple(Path, **methods), suppress(Killed):
        yield


class Lab(RuleBasedStateMachine):
    def __init__(self, start, home):
        super().__init__()
        shutil.copytree(start, home, dirs_exist_ok=True)
        self.scans, self.folder = home / "scans", ResultsFolder(home / "out")
        self.names, self.theta = ["p0", "p1"], None
        self.digests = [em.open_study(self.scan(i)).digest for i in range(STUDIES)]
        self.edits, self.reviews = [em.Edits()] * STUDIES, [""] * STUDIES
        self.open = {}

    def scan(self, which):
        return self.scans / f"p{which}.nii"

    def record(self, which):
        (found,) = (r for r in self.folder.records() if r.images == self.digests[which])
        return found

    def saved(self, which):
        return em.load(self.folder.work(self.record(which)), self.scan(which))

    @rule(who=WHO, which=WHICH)
    def reopen(self, who, which):
        editor = em.Editor(self.saved(which), path=self.folder.work(self.record(which)))
        self.open[who] = which, editor, self.record(which), editor.edits

    @rule(
        who=WHO, index=st.integers(2, 4), counted=st.sampled_from([False, False, None]), kill=KILLS
    )
    def correct_and_save(self, who, index, counted, kill):
        self.editor(who).include([0], index, counted)
        self.write(who, lambda editor, _: editor.save(), kill)

    @rule(who=WHO, kill=KILLS)
    def undo_and_save(self, who, kill):
        self.editor(who).undo()
        self.write(who, lambda editor, _: editor.save(), kill)

    @rule(who=WHO, decision=st.sampled_from(["accepted", "excluded"]), kill=KILLS)
    def review(self, who, decision, kill):
        def decide(editor, seen):
            self.folder.review(seen, decision, "why" * (decision == "excluded"), editor.result)

        self.write(who, decide, kill, decision)

    @rule(kill=KILLS, change=st.sampled_from(["move", "rename", "swap", "theta"]))
    def run_again(self, kill, change):
        if change == "move":
            self.scans = self.scans.rename(self.scans.with_name(f"{self.scans.name}x"))
        self.names = {"rename": [f"{n}x" for n in self.names], "swap": self.names[::-1]}.get(
            change, self.names
        )
        self.theta = (None if self.theta else {"spatial": 1}) if change == "theta" else self.theta
        lines = [f"{self.scan(i)},{name}" for i, name in enumerate(self.names)]
        (listing := self.scans.with_name("list.csv")).write_text(
            "\n".join(["path,pseudonym", *lines])
        )
        with killed_after(kill and 2 * kill):
            assert not em.segment_cohort(listing, self.folder.path, theta=self.theta).failures
            assert [self.record(i).folder for i in range(STUDIES)] == self.names
        if kill is not None:
            self.folder.summarize()

    def editor(self, who):
        if who not in self.open:
            self.reopen(who, 0)
        return self.open[who][1]

    def write(self, who, action, kill, decision=None):
        _ = self.editor(who).result
        (which, editor, seen, known), finished = self.open[who], False
        before = self.saved(which)
        with killed_after(kill), suppress(em.ConflictError):
            action(editor, seen)
            finished = True
        if kill is not None:
            self.folder.summarize()
        after = self.saved(which)
        assert after.edits in ([editor.edits] if finished else [editor.edits, before.edits])
        if after.edits != before.edits:
            # Nothing that the other editor added or removed is undone.
            theirs, ours, base = (set(e.counted()) for e in (before.edits, editor.edits, known))
            assert theirs - base <= ours
            assert not (base - theirs) & ours
        review = self.record(which).review
        if finished and decision:
            assert review == decision
            assert self.reviews[which] in ("", decision, seen.review)
        elif after.edits == before.edits or self.reviews[which] == "excluded":
            same = after.indices() == before.indices() or self.reviews[which] == "excluded"
            assert review in (self.reviews[which], decision, *[""] * (not same))
        self.edits[which], self.reviews[which] = after.edits, review
        if finished:
            self.open[who] = which, editor, self.record(which), editor.edits
        else:
            del self.open[who]

    @invariant()
    def every_correction_and_review_survives_and_the_table_is_the_saved_work(self):
        rows = summary(self.folder.path)
        assert len(rows) == STUDIES
        for which in range(STUDIES):
            saved, record = self.saved(which), self.record(which)
            row, edv_ml = rows[record.study], saved.indices().edv_ml
            assert (saved.edits, row["review"]) == (self.edits[which], self.reviews[which])
            assert row["edited"] == str(bool(saved.edits))
            assert row["edv_ml"] == ("" if row["review"] == "excluded" else str(round(edv_ml, 3)))
            if (indices := self.folder.work(record).with_name("indices.json")).exists():
                assert json.loads(indices.read_text())["edv_ml"] == edv_ml


def test_no_sequence_of_edits_saves_reviews_runs_and_kills_loses_work(
    tmp_path_factory, monkeypatch
):
    monkeypatch.setattr(run, "on_cores", lambda _: nullcontext(workers.in_this_process))
    # The report's figures would take most of the time.
    monkeypatch.setattr(results_folder, "write_report", lambda _, path, record: path.touch())
    start = tmp_path_factory.mktemp("start")
    em.segment_cohort(write_studies(start / "scans", STUDIES), start / "out")
    effort = settings(max_examples=8, stateful_step_count=14)
    run_state_machine_as_test(lambda: Lab(start, tmp_path_factory.mktemp("lab")), settings=effort)
