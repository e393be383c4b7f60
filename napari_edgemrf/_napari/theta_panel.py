"""The θ tab: the model, and a slider for each weight."""

from functools import partial

from magicgui import widgets
from qtpy.QtWidgets import QSlider

from ..data.model import WEIGHTS, Weight
from ..editor.worker import Update
from ..io.model_file import SHIPPED, SUFFIX, load_model
from .panel import Panel, row, show_quietly, text
from .session import Session

PATTERN = f"Models (*{SUFFIX});;All files (*)"


class ThetaPanel(Panel):
    """Contours follow a slider while it is dragged."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.model = widgets.ComboBox(
            choices=lambda _: [*dict.fromkeys([*SHIPPED, session.model.name])]
        )
        self.model.changed.connect(lambda name: session.jobs.act(partial(self._use, name)))
        self.sliders, self.values, rows = {}, {}, []
        for weight in WEIGHTS:
            slider = widgets.Slider(max=Weight.STEPS, readout=False, tooltip=weight.effect)
            slider.changed.connect(partial(self._slide, weight))
            slider.native.findChild(QSlider).sliderReleased.connect(self._release)
            name, value = widgets.Label(value=weight.label), widgets.Label()
            name.min_width, value.min_width = 134, 44
            effect = text(weight.effect)
            effect.native.setStyleSheet("font-size: 8pt; color: #9aa0a8")
            rows += [effect, row(name, slider, value)]
            self.sliders[weight.name], self.values[weight.name] = slider, value
        self.fill(
            row("Model", self.model, self.button("Reset", lambda: self.editor.reset_theta())),
            *rows,
            row(self.button("Load model…", self._load), self.button("Save model…", self._save)),
            self.button("Fit θ to my corrections", self._fit, "The paper's random search"),
        )
        self.layout().setSpacing(1)
        self.refresh(Update())

    def refresh(self, update: Update) -> None:
        model, editor = self.session.model, self.session.editor
        theta = editor.state.theta if editor else model.theta
        if self.model.value != model.name:
            with self.model.changed.blocked():
                self.model.reset_choices()
                self.model.value = model.name
        for weight in WEIGHTS:
            show_quietly(self.sliders[weight.name], weight.position(theta[weight.name]))
            show_quietly(self.values[weight.name], f"{theta[weight.name]:g}")
            self.sliders[weight.name].enabled = bool(editor) and weight in model.weights

    def _slide(self, weight: Weight, position: int) -> None:
        self.session.jobs.act(
            lambda: self.editor.set_theta({weight.name: weight.at(position)}, True)
        )
        if self.session.canvas and not self.session.overview.isVisible():
            self.session.canvas.follow()

    def _release(self) -> None:
        if self.session.editor:
            self.editor.release()
        self.refresh(Update())

    def _use(self, source: object) -> None:
        if source != self.session.model.name:
            try:
                model = load_model(str(source))
                if self.session.editor:
                    self.editor.set_model(model)
                self.session.model = model
            finally:
                self.session.updated.emit(Update())

    def _load(self) -> None:
        if path := self.ask_path("Load a model", PATTERN):
            self._use(path)

    def _save(self) -> None:
        editor = self.editor
        if path := self.ask_path("Save the model with these weights", PATTERN, f"mine{SUFFIX}"):
            editor.save_model(path)
            self.session.tell(f"Saved {path.name}. Load it for the next study.")

    def _fit(self) -> None:
        def report(distances: tuple[float, float]) -> None:
            self.session.tell(
                "θ is unchanged: no other weights come clearly closer to corrections left out."
                if distances[0] == distances[1]
                else "Without their pins, your contours were {:.2f} mm away and are now {:.2f} mm. "
                "Save model… keeps these weights.".format(*distances)
            )

        self.session.jobs.run(self.editor.fit_theta, report)
