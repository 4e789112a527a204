"""scikit-learn's multiclass meta-estimators, by the name of the corresponding strategy."""

from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier


def wrap_learner(code, learner, n_classes, n_columns, random_state=None):
    """Wrap `learner` for "ovo", "ovr" or "ecoc". The other parameters apply only to "ecoc"."""
    if code == "ecoc":
        code_size = (n_columns + 0.5) / n_classes  # it rounds `code_size * n_classes` down
        return OutputCodeClassifier(learner, code_size=code_size, random_state=random_state)
    return {"ovo": OneVsOneClassifier, "ovr": OneVsRestClassifier}[code](learner)
