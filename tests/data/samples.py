"""A small sample table, and helpers that load it or a bundled dataset."""

from functools import cache

import numpy as np
import pandas as pd
import yaml

from bench.data.sources import load_dataset, load_from_memory
from bench.spec import DatasetSpec
from bench.utils.config_groups import BUILT_IN_ROOT


def make_sample_frame(n_rows=60):
    rng = np.random.default_rng(0)
    label = np.resize(["cat", "dog", "wild bird"], n_rows)
    return pd.DataFrame(
        {
            "length": (rng.normal(5, 1, n_rows) + 2 * (label == "dog")).round(2),
            "price": (rng.normal(3000, 500, n_rows) + 1000 * (label == "cat")).round(1),
            "colour": rng.choice(["dark red", "grün", "none"], n_rows),
            "label": label,
        }
    )


def load_file(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_dataset(DatasetSpec(source="file", path=str(path), **options), seed=0)


@cache
def load_bundled(name, seed=0, **overrides):
    config = yaml.safe_load(
        (BUILT_IN_ROOT / "conf" / "dataset" / f"{name}.yaml").read_text("utf-8")
    )
    return load_dataset(DatasetSpec.from_config({"name": name} | config | overrides), seed)


def load_frame(frame, target="label", **options):
    return load_from_memory(frame, target, None, DatasetSpec(name="data", **options), seed=0)


def get_feature_names(dataset):
    return [feature.name for feature in dataset.features]
