"""A difference between two scores with its confidence interval, and its classification."""

from dataclasses import dataclass
from enum import Enum, auto


class Outcome(Enum):
    """What the interval of an `Effect` supports, given the margin of practical equivalence."""

    BETTER = auto()  # the interval excludes zero, and the gain is at least the margin
    SLIGHTLY_BETTER = auto()  # the interval excludes zero, and the gain is below the margin
    EQUIVALENT = auto()  # the interval lies within the margin
    INCONCLUSIVE = auto()
    SLIGHTLY_WORSE = auto()
    WORSE = auto()


@dataclass(frozen=True)
class Effect:
    """A difference in score.

    Attributes
    ----------
    difference : float
        The first score minus the second.
    low, high : float
        The 95% interval of `difference`, or NaN if there is none.
    sign : {1, -1}
        1 if a greater score is better, -1 if a smaller one is.
    margin : float
        Smaller differences are of no practical importance.
    """

    difference: float
    low: float
    high: float
    sign: int
    margin: float

    @property
    def gain(self) -> float:
        """The difference, oriented so that a positive value is an improvement."""
        return self.sign * self.difference

    @property
    def min_gain(self) -> float:
        """The lower end of the interval of `gain`."""
        return self.low if self.sign > 0 else -self.high

    @property
    def is_gain(self) -> bool:
        """Whether the interval is above zero, even when it is rounded to a tenth of the margin."""
        return bool(self.gain > 0 and self.min_gain >= self.margin / 20)

    @property
    def is_loss(self) -> bool:
        return self.reverse().is_gain

    @property
    def outcome(self) -> Outcome:
        if all(abs(value) < self.margin for value in (self.difference, self.low, self.high)):
            return Outcome.EQUIVALENT
        if self.is_gain:
            return Outcome.BETTER if self.gain >= self.margin else Outcome.SLIGHTLY_BETTER
        if self.is_loss:
            return Outcome.WORSE if self.gain <= -self.margin else Outcome.SLIGHTLY_WORSE
        return Outcome.INCONCLUSIVE

    def reverse(self) -> Effect:
        """Return the effect of the second score minus the first."""
        return Effect(-self.difference, -self.high, -self.low, self.sign, self.margin)

    def shift(self, offset: float) -> Effect:
        """Return a copy with `offset` added to the difference and its interval."""
        low, high = self.low + offset, self.high + offset
        return Effect(self.difference + offset, low, high, self.sign, self.margin)
