"""The Results and Why tabs."""

from typing import Any

from magicgui import widgets
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QScrollArea

from .. import plots
from ..data.model import WEIGHTS
from ..data.structures import STRUCTURES, rings
from ..editor.worker import Update
from ..features.paper import FEATURES
from ..plots.charts import bullseyes
from ..result import Result
from ..segmentation.pipeline import Explanation
from .figure import FigureView
from .panel import Panel, row, show_quietly, text
from .session import Session

VIEWS = ("Volume", "Strain", "Wall by segment", "Strain by segment")
# Drawing a figure competes with a drag for the interpreter, so it waits for a pause.
PAUSE_MS = 120
PLOT_HEIGHT = 190


class _FigurePanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.figure = FigureView()
        self.redraw = QTimer(self)
        self.redraw.setSingleShot(True)
        self.redraw.setInterval(PAUSE_MS)
        self.redraw.timeout.connect(self.plot)

    def plot(self) -> None:
        raise NotImplementedError


class ResultsPanel(_FigurePanel):
    """The indices, and a plot. A click on a curve goes to that frame."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._result: Result | None = None
        self.names, self.values = text(), text()
        self.values.native.setAlignment(Qt.AlignmentFlag.AlignRight)
        for column in (self.names, self.values):
            column.native.setWordWrap(False)
            column.native.setStyleSheet("font-size: 8pt")
        self.view = widgets.ComboBox(choices=VIEWS)
        self.view.changed.connect(self.plot)
        self.figure.clicked.connect(self._go_to)
        session.moved.connect(self._mark)
        self.figure.setMinimumHeight(PLOT_HEIGHT)
        self.fill(
            row(self.view, self.button("Add tissue points", self._tracks)), stretchy=self.figure
        )
        self.table, scroller = row(self.names, self.values), QScrollArea()
        scroller.setWidgetResizable(True)
        scroller.setWidget(self.table.native)
        self.layout().addWidget(scroller, 2)

    def refresh(self, update: Update) -> None:
        if update.settled:
            self._result = update.result
            rows = update.result.indices().rows() if update.result else []
            show_quietly(self.names, "\n".join(name for name, _ in rows))
            show_quietly(self.values, "\n".join(value for _, value in rows))
        if update.settled or self.redraw.isActive():
            self.redraw.start()

    def plot(self) -> None:
        result, view = self._result, self.view.value

        def draw(figure: Any) -> None:
            if result is None:
                figure.add_subplot().set_axis_off()
            elif view == "Volume":
                plots.volume_curve(result.indices(), figure.add_subplot())
            elif view == "Strain":
                plots.strain_curves(result.strain(), figure.add_subplot())
            elif each := bullseyes(
                *((result.segments(), None) if view == VIEWS[2] else (None, result.strain()))
            ):
                for place, (title, (values, limits)) in enumerate(each.items(), 1):
                    plots.bullseye(values, figure.add_subplot(1, len(each), place), title, limits)
            else:
                plots.bullseye(None, figure.add_subplot())

        self.figure.plot(draw)
        self._mark()

    def _tracks(self) -> None:
        canvas = self.session.need()
        self.session.overview.hide()
        self.session.jobs.run(lambda _: canvas.editor.result.tracks(), canvas.add_tracks)

    def _mark(self) -> None:
        canvas = self.session.canvas
        self.figure.mark(canvas.place[0] if canvas and self.view.value in VIEWS[:2] else None)

    def _go_to(self, x: float) -> None:
        if (canvas := self.session.canvas) and self.view.value in VIEWS[:2]:
            canvas.go_to(min(max(round(x), 0), self.editor.study.shape[0] - 1), canvas.place[1])


class WhyPanel(_FigurePanel):
    """The visible image unrolled, with a cost and the chosen path over it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._explanation: Explanation | None = None
        self.cost = widgets.ComboBox(choices=["total", "learned", *FEATURES, "none"])
        self.wall = widgets.ComboBox(
            choices=[(name, at) for at, name in enumerate(rings(STRUCTURES))]
        )
        self.shares = text()
        for box in (self.cost, self.wall):
            box.changed.connect(self.plot)
        session.moved.connect(self.redraw.start)
        self.fill(row("Cost", self.cost, "of", self.wall), self.shares, stretchy=self.figure)

    def refresh(self, update: Update) -> None:
        if update.explanation:
            self._explanation = found = update.explanation[1]
            shares = [
                f"{w.label} {found.shares[w.name]:.0%}" for w in WEIGHTS if found.shares.get(w.name)
            ]
            self.shares.value = (
                f"Share of slice {update.explanation[0]}'s energy: {', '.join(shares)}.\n"
                f"The solver is within {found.gap:.2%} of the optimum. Low costs glow."
            )
            self.redraw.start()
        self._ask()

    def plot(self) -> None:
        if (found := self._explanation) and (canvas := self.session.canvas):
            frame = min(canvas.place[0], len(found.path) - 1)
            costs = found.costs.get(self.cost.value)
            known = costs is not None and self.wall.value < costs.shape[1]
            cost = costs[frame, self.wall.value] if known and costs is not None else None
            self.figure.plot(
                lambda figure: plots.unrolled(
                    found.polar[frame],
                    cost,
                    found.path[frame],
                    figure.add_subplot(),
                    grid=found.grid,
                )
            )

    def _ask(self, event: Any = None) -> None:
        """Explanations cost a solve, so they are made only while this tab is in view."""
        if (editor := self.session.editor) and editor.worker.explaining != self.isVisible():
            editor.worker.explaining = self.isVisible()
            if self.isVisible() and editor.latest:
                editor.run()

    showEvent = hideEvent = _ask
