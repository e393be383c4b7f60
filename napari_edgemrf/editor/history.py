"""The states that an editor has been in, for undo and redo."""

import copy

from .state import State


class History:
    """A list of states, and the place in it.

    Attributes
    ----------
    step : how many times the state has changed, undoing included
    """

    def __init__(self, start: State) -> None:
        self._states, self._place = [start], 0
        self._gesture: object = None
        self.step = 0

    @property
    def state(self) -> State:
        """The present state."""
        return self._states[self._place]

    @property
    def past(self) -> list[State]:
        """The states up to the present one."""
        return self._states[: self._place + 1]

    def copy(self) -> "History":
        """A history that goes on apart from this one."""
        other = copy.copy(self)
        other._states = self.past
        return other

    def push(self, state: State, gesture: object = None) -> None:
        """Go on to a state. Those of one `gesture` are one step to undo."""
        if gesture is None or gesture != self._gesture:
            self._place += 1
        self._states[self._place :], self._gesture = [state], gesture
        self.step += 1

    def end_gesture(self) -> None:
        """Make the next state a step of its own."""
        self._gesture = None

    def travel(self, steps: int) -> bool:
        """Go back or forward. False if there is nowhere to go."""
        if not 0 <= self._place + steps < len(self._states):
            return False
        self._place, self._gesture = self._place + steps, None
        self.step += 1
        return True

    def remove(self, refused: State) -> None:
        """Take out the change that led to a state, and keep those made since."""
        past = self.past
        if places := [place for place, state in enumerate(past) if place and state is refused]:
            before = past[places[0] - 1]
            later = [before.following(refused, state) for state in past[places[0] + 1 :]]
            self._states, self._gesture = past[: places[0]] + later, None
            self._place = len(self._states) - 1
            self.step += 1
