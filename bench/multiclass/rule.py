"""The parameters that act after the fit (`Rule`), and their resolution to a runtime `Decoding`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.errors import UnsuitableError, check_option
from bench.runtime.decoding.decoders import DECODERS, LOSSES, PAIRWISE_DECODERS, CodeMatrix
from bench.runtime.decoding.rules import Decoding

type DecodeFunction = Callable[[Array, Array], Array]  # a user's `decode(scores, code)`

DECODER_NAMES = ("auto", *DECODERS)
_PROBABILISTIC_DECODERS = ("sum", "fuzzy", "coupling", "quadratic")
# What `decoder="auto"` uses, by strategy. The other strategies use a loss, and coupling.
_AUTO_DECODERS = {"ovo": "vote", "ovr": "largest", "nested": "path_product"}
_AUTO_POSTERIORS = {"nested": "path_product", "ovr": "normalised", "native": "normalised"}


@dataclass(frozen=True)
class Rule:
    """Decision rule that converts the binary scores of a fitted `CodeClassifier` to a class.

    Pass one to `predict` or `decide` to compare decoders without refitting or changing the model.

    Parameters
    ----------
    decoder : str or callable, default="auto"
        One of:

        - "auto": "vote" for the code "ovo", the largest score for "ovr", the product along a
          class's path for "nested", and otherwise "hinge" for margins or "logit" for log-odds.
        - "vote", "sum", "fuzzy" or "dag" [1]_, for one-vs-one codes only.
        - "coupling": the most probable class by pairwise coupling [2]_, extended to any code.
        - "euclidean" or "attenuated" [3]_: the nearest codeword, with or without its zeros.
        - "hamming", "hinge", "exponential", "logit", "binodeviance", "linear" or "quadratic": the
          codeword with the smallest loss [4]_.
        - A function `decode(scores, code)` from arrays of shape (n_rows, n_columns) and
          (n_classes, n_columns) to one of shape (n_rows, n_classes). The largest value wins.

        "sum", "fuzzy", "coupling" and "quadratic" need log-odds: a learner with `predict_proba`,
        or a calibrated model.
    weighted : bool, default=False
        Average a loss over the nonzero entries of each codeword [3]_, instead of summing over all.
    threshold : {"binary", "global"} or None, default=None
        Threshold moving, which needs log-odds. "binary" subtracts the prior log-odds of each
        column from its score, and "global" divides the class probabilities by the class priors.

    References
    ----------
    .. [1] J. Platt, N. Cristianini and J. Shawe-Taylor, "Large margin DAGs for multiclass
       classification", NIPS 12, 2000.
    .. [2] T.-F. Wu, C.-J. Lin and R. C. Weng, "Probability estimates for multi-class
       classification by pairwise coupling", JMLR 5, 2004.
    .. [3] S. Escalera, O. Pujol and P. Radeva, "On the decoding process in ternary
       error-correcting output codes", IEEE TPAMI 32(1), 2010.
    .. [4] E. Allwein, R. Schapire and Y. Singer, "Reducing multiclass to binary: a unifying
       approach for margin classifiers", JMLR 1, 2000.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from bench.multiclass import CodeClassifier, Rule
    >>> X, y = load_iris(return_X_y=True)
    >>> model = CodeClassifier(SVC()).fit(X, y)
    >>> model.predict(X[[0, 50, 100]], Rule("hinge", weighted=True))
    array([0, 1, 2])
    >>> model.rule
    Rule(decoder='auto', weighted=True, threshold=None)
    """

    decoder: str | DecodeFunction = "auto"
    weighted: bool = False
    threshold: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.decoder):
            check_option("decoder", self.decoder, DECODER_NAMES)

    @property
    def needs_log_odds(self) -> bool:
        """Whether the binary scores must be log-odds, and not margins."""
        return self.threshold is not None or self.decoder in _PROBABILISTIC_DECODERS

    def check_compatible(self, matrix: Array | None) -> None:
        """Raise an `UnsuitableError` if this rule cannot decode a code.

        Parameters
        ----------
        matrix : ndarray of shape (n_classes, n_columns) or None
            The code, or None for the native strategy.
        """
        name = self.decoder if isinstance(self.decoder, str) else "a function"
        if matrix is None and name != "auto":
            raise UnsuitableError(
                f"The native strategy has no binary scores, so decoder must be auto, got {name}."
            )
        if matrix is not None and name in PAIRWISE_DECODERS and not CodeMatrix(matrix).is_pairwise:
            raise UnsuitableError(f"The {name} decoder needs a one-vs-one code.")
        if self.threshold == "global" and name not in ("auto", "coupling"):
            raise UnsuitableError(
                "A global threshold needs class probabilities, so decoder must be auto or "
                f"coupling, got {name}."
            )
        if self.weighted and name not in ("auto", *LOSSES):
            raise UnsuitableError(
                f"weighted=True needs a loss as the decoder ({', '.join(LOSSES)}), got {name}."
            )


@dataclass(frozen=True, eq=False)
class FitState:
    """The results of a fit that are needed to resolve a `Rule` to a `Decoding`.

    Attributes
    ----------
    strategy : str
        The name of the code, "native" or "custom".
    matrix : ndarray of shape (n_classes, n_columns) or None
        The code, with its rows in `order`. None for "native".
    order : ndarray of shape (n_classes,)
        Indices into the sorted labels, the largest class first.
    priors : ndarray of shape (n_classes,)
        The weighted class frequencies, in `order`.
    has_log_odds : bool
        Whether the scores are log-odds, after any calibration.
    calibration : ndarray of shape (2, n_columns) or None
        The slope and the intercept of Platt scaling.
    is_rebalanced : bool
        Whether the fit resampled or reweighted the classes.
    margin_scales : ndarray of shape (n_columns,) or None
        See `compute_margin_scales`.
    """

    strategy: str
    matrix: Array | None
    order: Array
    priors: Array
    has_log_odds: bool
    calibration: Array | None = None
    is_rebalanced: bool = False
    margin_scales: Array | None = None

    def get_decoding(self, rule: Rule) -> Decoding:
        """Return the decoding of `rule`, cached because building it is slower than one row."""
        if callable(rule.decoder):  # may be unhashable
            return self._build_decoding(rule)
        if (decoding := self._decoding_cache.get(rule)) is None:
            decoding = self._decoding_cache[rule] = self._build_decoding(rule)
        return decoding

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_decoding_cache"}

    @cached_property
    def _decoding_cache(self) -> dict[Rule, Decoding]:
        return {}

    def _build_decoding(self, rule: Rule) -> Decoding:
        rule.check_compatible(self.matrix)
        if rule.threshold and self.is_rebalanced:
            raise UnsuitableError(
                "Threshold moving on a reweighted or resampled fit would correct the class "
                "imbalance twice. Use only one of them."
            )
        if rule.needs_log_odds and not self.has_log_odds:
            raise ValueError(
                f"{rule} needs log-odds, but this model has margins. Set calibrate=True and call "
                "fit again."
            )
        slope, shift = (None, None) if self.calibration is None else self.calibration
        decoder, posterior, priors = rule.decoder, "coupling", None
        if rule.decoder == "auto":
            decoder = self._select_auto_decoder()
            posterior = _AUTO_POSTERIORS.get(self.strategy, posterior)
        if rule.threshold == "binary" and self.matrix is not None:
            prior_odds = self.priors @ (self.matrix > 0) / (self.priors @ (self.matrix < 0))
            shift = -np.log(prior_odds) if shift is None else shift - np.log(prior_odds)
        elif rule.threshold:
            decoder, priors = "largest", self.priors
        weighted = rule.weighted and decoder in tuple(LOSSES)  # a tuple does not hash `decoder`
        return Decoding(
            self.order,
            self.matrix,
            decoder,
            weighted,
            self.has_log_odds,
            posterior,
            slope,
            shift,
            priors,
            self.margin_scales,
        )

    def _select_auto_decoder(self) -> str:
        if self.matrix is None:
            return "largest"
        if decoder := _AUTO_DECODERS.get(self.strategy):
            return decoder
        if self.has_log_odds and self.matrix.all():
            # Same ranking as the logit loss g, because g(u) - g(-u) is linear in u.
            return "agreement"
        return "logit" if self.has_log_odds else "hinge"
