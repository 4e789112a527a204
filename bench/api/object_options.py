"""Accept estimators, samplers and functions as the options of a config group."""

from collections.abc import Mapping
from dataclasses import replace

from bench.spec import Plan, compute_hash
from bench.utils import plugins

# The key of each group's node that holds the object.
_OBJECT_KEYS = {
    "learner": "estimator",
    "strategy": "code",
    "decoder": "rule",
    "imbalance": "treatment",
}
# The option that Hydra plans, and the objects then replace, if a keyword has no option name.
_PLACEHOLDER_OPTIONS = {
    "learner": "tree",
    "strategy": "ovr",
    "decoder": "auto",
    "imbalance": "none",
}


class ObjectOptions:
    """Separate Python objects from `keywords`, as Hydra cannot plan them, and add them afterwards.

    An object is named by its key in a dict, or else by its `__name__` or `repr`.

    Attributes
    ----------
    keywords : dict
        The keywords without the objects.
    """

    def __init__(self, keywords: Mapping[str, object]) -> None:
        self.keywords = dict(keywords)
        self._objects_by_group: dict[str, dict[str, object]] = {}
        self._has_named_options: dict[str, bool] = {}
        for group in _OBJECT_KEYS.keys() & keywords.keys():
            value = keywords[group]
            items = list(value) if isinstance(value, list | tuple) else [value]
            names = [item for item in items if isinstance(item, str)]
            if objects := _assign_names([item for item in items if _is_object(item)], names):
                self._objects_by_group[group] = objects
                self._has_named_options[group] = bool(names)
                self.keywords[group] = names or _PLACEHOLDER_OPTIONS[group]

    def add_to_plan(self, plan: Plan) -> Plan:
        """Return `plan` with a variant of each cell for each object, and without placeholders."""
        cells = list(plan.cells)
        for group, objects in sorted(self._objects_by_group.items()):
            object_cells = []
            for name, instance in objects.items():
                node = {"name": name, _OBJECT_KEYS[group]: plugins.to_config_node(instance)}
                for cell in cells:
                    scope = {"scope": cell.imbalance.scope} if group == "imbalance" else {}
                    object_cells.append(cell.with_nodes(**{group: node | scope}))
            named_cells = cells if self._has_named_options[group] else []
            by_hash = {compute_hash(cell.config): cell for cell in (*named_cells, *object_cells)}
            cells = list(by_hash.values())
        return replace(plan, cells=cells)


def _is_object(item: object) -> bool:
    methods = ("fit", "fit_resample", "__call__")
    return isinstance(item, Mapping) or any(hasattr(item, method) for method in methods)


def _assign_names(items: list[object], reserved_names: list[str]) -> dict[str, object]:
    """Give each object a unique name. A name that is in use gets an apostrophe appended."""
    objects: dict[str, object] = {}
    for item in items:
        named_items = item if isinstance(item, Mapping) else {_get_default_name(item): item}
        for name, instance in named_items.items():
            while name in objects or name in reserved_names:
                name += "'"
            objects[str(name)] = instance
    return objects


def _get_default_name(item: object) -> str:
    function = getattr(item, "func", item)  # unwraps a `functools.partial`
    return getattr(function, "__name__", None) or " ".join(repr(item).split())
