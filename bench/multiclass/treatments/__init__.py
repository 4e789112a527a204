"""Treatments of class imbalance.

A treatment is a function `(sample, context)` that returns a list of samples, called bags. One
learner is fitted to each bag. The labels of a sample are class indices in the global scope, and the
sides 0 and 1 in the binary scope.
"""

import pkgutil
from collections.abc import Callable
from functools import partial

from bench.multiclass.errors import check_option
from bench.multiclass.sample import Sample
from bench.multiclass.treatments import balance, external
from bench.multiclass.treatments.context import TreatmentContext

type Treatment = Callable[[Sample, TreatmentContext], list[Sample]]
type Imbalance = str | external.Sampler | external.TreatFunction  # `CodeClassifier.imbalance`


def _call_smote_variant(name: str, sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Import `smote` only on use, because the import compiles its neighbor search."""
    return pkgutil.resolve_name(f"{__name__}.smote:{name}")(sample, context)


TREATMENTS: dict[str, Treatment] = {
    "none": balance.keep_sample,
    "undersample": balance.undersample,
    "easy_ensemble": balance.draw_balanced_bags,
    "oversample": balance.oversample,
    "smote": partial(_call_smote_variant, "apply_smote"),
    "borderline_smote": partial(_call_smote_variant, "apply_borderline_smote"),
    "adasyn": partial(_call_smote_variant, "apply_adasyn"),
    "smote_tomek": partial(_call_smote_variant, "apply_smote_tomek"),
    "class_weight": balance.balance_weights,
}


def resolve_treatment(imbalance: Imbalance) -> Treatment:
    """Convert a key of `TREATMENTS`, a sampler or a user's function to a treatment."""
    if hasattr(imbalance, "fit_resample"):
        return partial(external.apply_sampler, imbalance)
    if callable(imbalance):
        return partial(external.apply_function, imbalance)
    check_option("imbalance treatment", imbalance, TREATMENTS)
    return TREATMENTS[imbalance]
