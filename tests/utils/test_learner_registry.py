"""The registry of estimator classes agrees with the code and the config files that it names."""

import pkgutil

import pytest
import yaml
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from bench.models.preprocessing.encodings import ENCODINGS, get_default_encoding
from bench.utils.config_groups import BUILT_IN_ROOT
from bench.utils.learners import LEARNERS, LearnerInfo, get_class_info


@pytest.mark.parametrize("path", [path for path in LEARNERS if path.startswith(("sk", "bench"))])
def test_registry_entry_names_existing_class_engine_and_converter(path):
    info = LEARNERS[path]
    assert get_class_info(pkgutil.resolve_name(path)) is info
    assert info.encoding in (None, *ENCODINGS)
    if info.engine:
        assert callable(pkgutil.resolve_name(f"bench.multiclass.engines.{info.engine}").accepts)
    if info.converter:
        assert callable(pkgutil.resolve_name(f"bench.models.export.{info.converter}"))


def test_registry_lists_each_built_in_option_under_its_class():
    expected = {
        file.stem: yaml.safe_load(file.read_text("utf-8"))["estimator"]["_target_"]
        for file in (BUILT_IN_ROOT / "conf" / "learner").glob("*.yaml")
    }
    assert {option: path for path, info in LEARNERS.items() for option in info.options} == expected


def test_subclass_inherits_only_the_encoding():
    same_name_subclass = type("LogisticRegression", (LogisticRegression,), {"__module__": "user"})
    for estimator_class in (LogisticRegressionCV, same_name_subclass):
        assert get_class_info(estimator_class) == LearnerInfo()
        assert get_default_encoding(estimator_class()) == "sparse"
