"""`CodeClassifier`: the one estimator behind every strategy, decoder and imbalance treatment.

`fit` validates the data (`inputs`), designs the code matrix (`codes`), and has a `Trainer` treat
each column's binary problem (`treatments`) and fit it (`engines`). The prediction methods resolve a
`Rule` to a runtime `Decoding`, which converts the binary scores to classes.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bench.multiclass import inputs, per_class
from bench.multiclass.arrays import Array, Matrix, take_rows
from bench.multiclass.boosters import Estimator, make_cloneable
from bench.multiclass.codes import CODES, DesignFunction, design_code
from bench.multiclass.codes.custom import align_custom_code, parse_code
from bench.multiclass.codes.matrix import build_ovr_matrix, compute_min_distance
from bench.multiclass.engines import find_fused_engine
from bench.multiclass.engines.plain import PlainEngine
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.errors import PrecisionError, UnsuitableError, check_option
from bench.multiclass.gamma import resolve_gamma
from bench.multiclass.learner import check_learner, clone_with_seed, outputs_log_odds
from bench.multiclass.margin_scale import compute_margin_scales
from bench.multiclass.rule import DecodeFunction, FitState, Rule
from bench.multiclass.sample import Sample
from bench.multiclass.training import FitFunction, Trainer
from bench.multiclass.treatments import TREATMENTS, Imbalance, resolve_treatment
from bench.multiclass.treatments.feature_space import FeatureSpace
from bench.runtime.decoding import decoders
from bench.runtime.decoding.rules import Decision, Decoding
from bench.utils.splitting import Splitter


class CodeClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Multiclass classifier built from binary learners, a code matrix and a decoder.

    The code matrix has a row (a codeword) per class and a column per binary problem: +1 and -1
    assign a class to a side, and 0 leaves it out [1]_. One learner is fitted to each column, and
    the decoder converts their scores to a class. One-vs-one, one-vs-rest [2]_ and error-correcting
    output codes [3]_ are special cases.

    Parameters
    ----------
    estimator : classifier
        The binary learner: any scikit-learn classifier or pipeline.
    code : str, array-like of shape (n_classes, n_columns), dict, DataFrame or callable, \
default="ovo"
        One of:

        - "ovo", "ovr" or "ordinal".
        - An error-correcting code: "ecoc", "ecoc_sparse", "ecoc_complete", "ecoc_ternary",
          "ecoc_hadamard" or "ecoc_bch".
        - A code designed from the data: "ecoc_tree", "ecoc_forest" or "ecoc_one".
        - "nested", an ensemble of nested dichotomies.
        - "native": no decomposition, but the learner's multiclass mode.
        - A matrix of -1, 0 and +1. An array has its rows in the order of `classes_`; a dict or a
          DataFrame is keyed by label.
        - A function `design(X, y, length, rng)` that returns such an array for the training rows.

        The functions in `bench.multiclass.codes` describe and cite each method.
    decoder : str or callable, default="auto"
        How the binary scores are converted to a class; `Rule` lists the options. It can be changed
        on a fitted model.
    imbalance : str, imbalanced-learn sampler or callable, default="none"
        The treatment of class imbalance. One of:

        - "none", "class_weight", "undersample", "easy_ensemble" or "oversample".
        - Synthetic oversampling: "smote", "borderline_smote", "adasyn" or "smote_tomek".
        - "threshold", which leaves the fit unchanged and corrects the scores by the class priors.
        - An object with `fit_resample`.
        - A function `treat(X, y, rng)` that returns `(X, y)` or `(X, y, weights)`.

        The functions in `bench.multiclass.treatments` describe and cite each method.
    scope : {"binary", "global"}, default="binary"
        Whether to treat the two sides of each binary problem, or the classes once before the
        decomposition.
    length : int, default=None
        The number of columns of "ecoc" (by default `10 * log2(n_classes)`) and "ecoc_sparse"
        (`15 * log2(n_classes)`). It is also passed to a design function.
    weighted : bool, default=None
        Average a loss over the nonzero entries of each codeword, so that zeros favor no class.
        None means True for `decoder="auto"`, and False for any other decoder.
    calibrate : bool, default=False
        Convert margins to log-odds by Platt scaling [4]_ on three inner folds, which enables
        `predict_proba`. A code, decoder or treatment that needs probabilities implies it.
    categorical : list of list of int, default=None
        The columns of each categorical feature, which SMOTE copies from one parent instead of
        interpolating. By default, the columns that are not numeric or have at most two values.
    engine : {"fused", "plain"}, default="fused"
        "plain" fits one clone of `estimator` per column. "fused" shares work between the columns
        for the learners that it implements, and falls back to "plain" for the others.
    n_jobs : int, default=None
        The number of parallel fits of the plain engine, or of threads for trees.
    random_state : int, RandomState or None, default=None
        Seeds the code, the treatment, and a learner that has no seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    code_ : ndarray of shape (n_classes, n_columns) or None
        The code matrix, with its rows in the order of `classes_`. None for "native".
    code_distance_ : float or None
        The minimum Hamming distance between two codewords, in which a zero counts 1/2.
    scorer_ : FittedScorer
        The fitted learners. `scorer_.compute_scores(X)` has a column per column of the code, or
        per class for "native".
    engine_ : {"fused", "plain"}
        The engine that was used.
    n_models_ : int
        The number of fitted learners.
    train_rows_ : int
        The total number of their training rows, after the treatment.
    notes_ : list of str
        A message for each fallback taken, such as SMOTE on a class of a single row.
    n_features_in_ : int
        The number of features seen in `fit`.

    See Also
    --------
    Rule : Decode one fitted model in several ways.
    sklearn.multiclass.OutputCodeClassifier : Dense random codes with Euclidean decoding.

    References
    ----------
    .. [1] E. Allwein, R. Schapire and Y. Singer, "Reducing multiclass to binary: a unifying
       approach for margin classifiers", JMLR 1, 2000.
    .. [2] R. Rifkin and A. Klautau, "In defense of one-vs-all classification", JMLR 5, 2004.
    .. [3] T. Dietterich and G. Bakiri, "Solving multiclass learning problems via error-correcting
       output codes", JAIR 2, 1995.
    .. [4] J. Platt, "Probabilistic outputs for support vector machines and comparisons to
       regularized likelihood methods", Advances in Large Margin Classifiers, 1999.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from bench.multiclass import CodeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = CodeClassifier(LogisticRegression(), code="ovo").fit(X, y)
    >>> model.code_
    array([[-1, -1,  0],
           [ 1,  0, -1],
           [ 0,  1,  1]], dtype=int8)
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    >>> model.predict_proba(X).shape
    (150, 3)

    With 50, 50 and 10 rows, SMOTE grows each of the three pairs to 100 rows:

    >>> model.set_params(imbalance="smote", random_state=0).fit(X[:110], y[:110]).train_rows_
    300
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        code: str | ArrayLike | Mapping[Any, ArrayLike] | DesignFunction = "ovo",
        decoder: str | DecodeFunction = "auto",
        imbalance: Imbalance = "none",
        scope: str = "binary",
        length: int | None = None,
        weighted: bool | None = None,
        calibrate: bool = False,
        categorical: Sequence[Sequence[int]] | None = None,
        engine: str = "fused",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.code = code
        self.decoder = decoder
        self.imbalance = imbalance
        self.scope = scope
        self.length = length
        self.weighted = weighted
        self.calibrate = calibrate
        self.categorical = categorical
        self.engine = engine
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Self:
        """Design the code, and fit a learner to each of its columns.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The training rows, or any other input of `estimator`, such as a list of texts or a
            precomputed kernel.
        y : array-like of shape (n_rows,)
            The labels. An ordered pandas categorical defines the order of the "ordinal" code.
        sample_weight : array-like of shape (n_rows,), default=None
            Passed to each binary fit. Rows of weight 0 are dropped.
        groups : array-like of shape (n_rows,), default=None
            The inner folds of calibration, "ecoc_one" and early stopping never split a group.
        time : array-like of shape (n_rows,), default=None
            Those inner folds train on earlier rows, and test on later ones.

        Returns
        -------
        self : CodeClassifier
            The fitted estimator.

        Raises
        ------
        UnsuitableError
            If the parameters are incompatible with each other or with the data.
        """
        self.check_params()
        self.__dict__.pop("scorer_", None)  # a failed fit must leave the model unfitted
        data = inputs.validate_training_set(self, X, y, sample_weight, groups, time)
        label_order = inputs.get_label_order(y)
        try:
            self._fit_learners(self._prepare_fit(data, label_order, self.engine))
        except PrecisionError as error:
            self._fit_learners(self._prepare_fit(data, label_order, "plain"))
            self.notes_.append(str(error))
        return self

    def predict(self, X: Matrix, rule: Rule | None = None) -> Array:
        """Predict the class of each row. A tie goes to the class that was larger in training.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to predict.
        rule : Rule, default=None
            Used instead of `self.rule`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted labels.
        """
        decoding = self.get_decoding(rule)
        return self.classes_.take(decoding.predict_indices(self.scorer_, self._validate_rows(X)))

    def decide(self, X: Matrix, rule: Rule | None = None) -> Decision:
        """Compute predictions, log-scores and ties, scoring the rows only once.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to predict.
        rule : Rule, default=None
            Used instead of `self.rule`.

        Returns
        -------
        Decision
            A named tuple of:

            - `winners`, of shape (n_rows,): the predictions, as indices into `classes_`.
            - `evidence`, of shape (n_rows, n_classes): uncalibrated scores on the scale of
              log-probabilities, for every learner and decoder.
            - `tied`, of shape (n_rows,): as the method `tied` returns it.
        """
        return self.get_decoding(rule).decide(self.scorer_, self._validate_rows(X))

    def decide_with_scores(self, X: Matrix, rule: Rule | None = None) -> tuple[Decision, Array]:
        """Compute the result of `decide`, and log-scores for ranking metrics such as AUC.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to predict.
        rule : Rule, default=None
            Used instead of `self.rule`.

        Returns
        -------
        decision : Decision
            See `decide`.
        log_scores : ndarray of shape (n_rows, n_classes)
            `decision.evidence`, without its clipping of small probabilities.
        """
        return self.get_decoding(rule).decide_with_scores(self.scorer_, self._validate_rows(X))

    def decision_function(self, X: Matrix) -> Array:
        """Compute the decoder's score of each class.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            The predicted class has the largest score. With two classes, a positive score means
            `classes_[1]`.
        """
        scores = self.get_decoding().compute_class_scores(self.scorer_, self._validate_rows(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _has_probabilities(self) -> bool:
        return outputs_log_odds(self.estimator) or self._needs_calibration()

    @available_if(_has_probabilities)
    def predict_proba(self, X: Matrix) -> Array:
        """Predict class probabilities. A learner that has only margins needs `calibrate=True`.

        The binary probabilities are combined by pairwise coupling, extended to any code. Under
        `decoder="auto"`, "ovr" normalizes them instead, and "nested" multiplies them along each
        class's path. In these two cases and with `decoder="coupling"`, the argmax equals `predict`.
        Other decoders can disagree with it near a decision boundary.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        decoding = self.get_decoding()
        if not decoding.has_log_odds:
            raise ValueError(
                "predict_proba needs log-odds, but this model was fitted with calibrate=False: "
                "call fit again."
            )
        return decoding.predict_proba(self.scorer_, self._validate_rows(X))

    def binary_scores(self, X: Matrix) -> Array:
        """Compute the decoder's input: each column's score, after calibration and thresholding.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            Log-odds or margins, positive for the +1 side of the columns of `code_`.
        """
        decoding = self.get_decoding()
        if decoding.matrix is None:
            raise UnsuitableError('code="native" has no binary scores. Use decision_function.')
        return decoding.adjust_scores(self.scorer_.compute_scores(self._validate_rows(X)))

    def tied(self, X: Matrix) -> Array:
        """Flag the rows on which several classes have the top score, before ties are broken.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to score.

        Returns
        -------
        ndarray of bool of shape (n_rows,)
            True for a tie.
        """
        return self.decide(X).tied

    def explain(self, x: Matrix) -> pd.DataFrame:
        """Tabulate how one row is decoded.

        Parameters
        ----------
        x : array-like of shape (n_features,) or (1, n_features), Series or str
            The row.

        Returns
        -------
        DataFrame of shape (1 + n_classes, n_columns + 4)
            The row "output" has the binary scores in the columns "f1", "f2" and so on. Each class
            has its codeword there, followed by its "hamming" and "euclidean" distance from the
            output, its decoder "score", and whether it is "predicted".

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.linear_model import RidgeClassifier
        >>> from bench.multiclass import CodeClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> model = CodeClassifier(RidgeClassifier()).fit(X, y)
        >>> model.explain(X[60])[["hamming", "predicted"]]
                hamming  predicted
        output      NaN      False
        0           2.5      False
        1           0.5       True
        2           1.5      False
        """
        X = inputs.to_single_row(x)
        outputs, code = self.binary_scores(X), decoders.CodeMatrix(self.code_)
        columns = [f"f{j + 1}" for j in range(outputs.shape[1])]
        table = pd.DataFrame(np.vstack([outputs, code.matrix]), ["output", *self.classes_], columns)
        scores = self.get_decoding().compute_class_scores(self.scorer_, self._validate_rows(X))
        return table.assign(
            hamming=[np.nan, *-decoders.decode_loss("hamming", outputs, code)[0]],
            euclidean=[np.nan, *-decoders.decode_euclidean(outputs, code)[0]],
            score=[np.nan, *scores[0]],
            predicted=[False, *(self.classes_ == self.predict(X)[0])],
        )

    @property
    def code_(self) -> Matrix:
        """The code matrix in the order of `classes_`, or None for "native"."""
        matrix = self._fit_state.matrix
        return None if matrix is None else matrix[self._fit_state.order.argsort()]

    @property
    def code_distance_(self) -> float | None:
        """The minimum distance between two codewords, or None for "native"."""
        matrix = self._fit_state.matrix
        return None if matrix is None else compute_min_distance(matrix)

    @property
    def rule(self) -> Rule:
        """The `Rule` of the current `decoder`, `weighted`, `imbalance` and `scope`."""
        weighted = self.decoder == "auto" if self.weighted is None else self.weighted
        return Rule(self.decoder, weighted, self.scope if self._moves_threshold else None)

    def get_decoding(self, rule: Rule | None = None) -> Decoding:
        """Return the runtime operation that converts the scores of `scorer_` to classes.

        Parameters
        ----------
        rule : Rule, default=None
            Used instead of `self.rule`.

        Returns
        -------
        Decoding
            The operation that an exported model stores.
        """
        if not hasattr(self, "scorer_"):  # `check_is_fitted` is slow beside predicting one row
            check_is_fitted(self, "scorer_")
        return self._fit_state.get_decoding(rule or self.rule)

    def get_fit_signature(self) -> dict[str, str | bool | None]:
        """Describe the effect of `decoder`, `weighted`, `imbalance` and `scope` on the fit.

        Classifiers that differ only in these four parameters can share one fit if their signatures
        are equal.

        Returns
        -------
        dict
            "treatment", "scope" and "calibrates". The treatment of any sampler or function is
            "own", so the caller must compare those itself.
        """
        treatment = self._fit_treatment if isinstance(self._fit_treatment, str) else "own"
        scope = None if treatment == "none" else self.scope
        return {"treatment": treatment, "scope": scope, "calibrates": self._needs_calibration()}

    def check_params(self) -> None:
        """Validate the parameters without any data.

        Raises
        ------
        ValueError
            If a parameter of this classifier or of `estimator` is invalid.
        """
        if isinstance(self.code, str):
            check_option("code", self.code, [*CODES, "native"])
        elif not callable(self.code):
            parse_code(self.code)
        if not (callable(self.imbalance) or hasattr(self.imbalance, "fit_resample")):
            check_option("imbalance treatment", self.imbalance, [*TREATMENTS, "threshold"])
        check_option("scope", self.scope, ("binary", "global"))
        check_option("engine", self.engine, ("fused", "plain"))
        Rule(self.decoder)  # validates `decoder`
        if self.length is not None and not (isinstance(self.length, Integral) and self.length > 0):
            raise ValueError(f"length must be a positive integer, got {self.length!r}.")
        check_learner(self.estimator)

    @property
    def _strategy(self) -> str:
        return self.code if isinstance(self.code, str) else "custom"

    @property
    def _moves_threshold(self) -> bool:
        return isinstance(self.imbalance, str) and self.imbalance == "threshold"

    @property
    def _fit_treatment(self) -> Imbalance:
        """`imbalance` as the fit sees it: threshold moving acts only when decoding."""
        return "none" if self._moves_threshold else self.imbalance

    def _needs_calibration(self) -> bool:
        needs_log_odds = self.calibrate or self.rule.needs_log_odds or self._strategy == "nested"
        return bool(needs_log_odds) and not outputs_log_odds(self.estimator)

    def _prepare_fit(self, data: inputs.TrainingSet, label_order: pd.Index, engine: str) -> Trainer:
        """Encode the labels, resolve the learner's parameters, and select the engine.

        Sets `classes_`, `engine_` and the private state that does not depend on the code.
        """
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        learner, tags = clone_with_seed(self.estimator, seed), get_tags(self.estimator).input_tags
        is_rebalanced = self._fit_treatment != "none" or per_class.is_reweighted(learner)
        is_native = self._strategy == "native"
        row_factors = per_class.pop_class_weights(learner, data.y, is_native, label_order.tolist())
        if row_factors is not None:
            data, row_factors = data.select_rows(row_factors > 0), row_factors[row_factors > 0]

        self.classes_, order, labels = inputs.encode_labels(data.y, data.weights)
        class_totals, weights = np.bincount(labels, data.weights), data.weights
        if row_factors is not None:
            weights = row_factors if weights is None else row_factors * weights
        self._fit_state = FitState(
            self._strategy,
            matrix=None,
            order=order,
            priors=class_totals / class_totals.sum(),
            has_log_odds=self._has_probabilities(),
            is_rebalanced=is_rebalanced,
        )

        # A dropped row is also a dropped column of a precomputed kernel.
        self._kernel_columns = data.input_indices if tags.pairwise else None
        X = take_rows(data.X.T, data.input_indices).T if tags.pairwise else data.X
        resolve_gamma(learner, X)
        fused_engine = find_fused_engine(learner, X) if engine == "fused" else None
        self.engine_, self._allows_nan = "fused" if fused_engine else "plain", tags.allow_nan
        engine_X = inputs.to_float_matrix(X, tags.allow_nan) if fused_engine else X

        splitter, class_labels = Splitter(labels, data.groups, data.time), self.classes_[order]
        label_ranks = inputs.rank_labels(label_order, class_labels)
        return Trainer(
            learner=learner,
            engine_type=fused_engine or PlainEngine,
            context=FitContext(self.n_jobs, splitter, class_labels, label_ranks, seed),
            space=FeatureSpace(engine_X, self.categorical, X),
            sample=Sample(np.arange(len(labels)), labels, weights),
            treatment=resolve_treatment(self._fit_treatment),
            scope=self.scope,
            rng=np.random.default_rng(seed),
        )

    def _fit_learners(self, trainer: Trainer) -> None:
        """Build the code, fit and calibrate the learners, and set the remaining attributes."""
        fit: FitFunction
        if self._strategy == "native":
            matrix, fit = None, trainer.fit_native
            per_class.set_ovr_decision_shape(trainer.learner)
        else:
            matrix = self._build_code_matrix(trainer)
            fit = partial(trainer.fit_columns, matrix)
            per_class.check_binary_params(trainer.learner, matrix)
        self.rule.check_compatible(matrix)
        scorer, statistics = fit(trainer.sample)
        calibration = None
        if self._needs_calibration():
            from bench.multiclass.calibration import fit_calibration  # compiles a solver

            columns = build_ovr_matrix(len(self.classes_)) if matrix is None else matrix
            calibration = fit_calibration(trainer, fit, columns, scorer, statistics)
        margin_scales = compute_margin_scales(scorer, matrix)
        self._fit_state = replace(
            self._fit_state, matrix=matrix, calibration=calibration, margin_scales=margin_scales
        )
        self.n_models_, self.train_rows_ = statistics.n_models, statistics.n_train_rows
        self.notes_, self.scorer_ = list(trainer.notes), scorer

    def _build_code_matrix(self, trainer: Trainer) -> Array:
        """Build the code matrix with its rows in the internal order, the largest class first."""
        if isinstance(self.code, str) or callable(self.code):
            return design_code(self.code, self.length, trainer, trainer.context.label_ranks)
        return align_custom_code(self.code, self.classes_)[self._fit_state.order]

    def _validate_rows(self, X: Matrix) -> Matrix:
        """Validate rows to predict, and convert them to the format that `scorer_` takes."""
        X = inputs.validate_rows(self, X)
        if self.engine_ == "fused":
            return inputs.to_float_matrix(X, self._allows_nan)
        return X if self._kernel_columns is None else take_rows(X.T, self._kernel_columns).T

    def __sklearn_clone__(self) -> Self:
        template = copy.copy(self)
        template.estimator = make_cloneable(self.estimator)
        return BaseEstimator.__sklearn_clone__(template)

    def __sklearn_tags__(self) -> Tags:
        tags, learner_tags = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.sparse = learner_tags.input_tags.sparse
        tags.input_tags.allow_nan = learner_tags.input_tags.allow_nan
        tags.input_tags.pairwise = learner_tags.input_tags.pairwise
        return tags
