from dataclasses import fields

import pytest

import bench.runtime.model
import bench.runtime.scorers.external
import bench.runtime.scorers.kernel
import bench.runtime.scorers.neighbors
import bench.runtime.scorers.trees  # noqa: F401  (these imports register the operations)
from bench.runtime.operation import Operation
from bench.runtime.stored_keys import RENAMED_KEYS, translate_keys


@pytest.mark.parametrize("kind", sorted(RENAMED_KEYS.keys() & Operation.kinds.keys()))
def test_renamed_keys_map_obsolete_names_to_operation_fields(kind):
    field_names = {field.name for field in fields(Operation.kinds[kind])}
    assert set(RENAMED_KEYS[kind].values()) <= field_names
    assert not RENAMED_KEYS[kind].keys() & field_names


def test_translate_keys_is_idempotent():
    for object_name, current_names in RENAMED_KEYS.items():
        translated = translate_keys(object_name, dict.fromkeys(current_names))
        assert list(translated) == list(current_names.values())
        assert translate_keys(object_name, translated) == translated
