"""Loading skops archives that name classes of this package which have since been renamed.

A model of format 2 has such an archive if its learner is a `CodeClassifier`, or wraps one of this
package's estimators, as a pipeline does.
"""

import io
import json
import zipfile
from collections.abc import Callable, Collection
from typing import Any

from bench.runtime import files
from bench.runtime.stored_keys import translate_keys

type Node = dict[str, Any]

_SCORERS, _ENGINES = "bench.runtime.scorers", "bench.multiclass.engines"
# By dotted name in format 2: the current name, and the object's entry in `RENAMED_KEYS`. A compiled
# scorer becomes its NumPy parent class, as in model.json.
_FORMAT2_CLASSES = {
    "bench.multiclass.classifier.CodeClassifier": (
        "bench.multiclass.classifier.CodeClassifier",
        "CodeClassifier",
    ),
    "bench.multiclass.rule.Fitted": ("bench.multiclass.rule.FitState", "FitState"),
    f"{_ENGINES}.linear.CompiledLinear": (f"{_SCORERS}.base.LinearScorer", "linear"),
    f"{_ENGINES}.neighbours.CompiledNeighbours": (
        f"{_SCORERS}.neighbors.NeighborsScorer",
        "neighbours",
    ),
    f"{_ENGINES}.plain.Precomputed": (f"{_ENGINES}.plain.PrecomputedKernelModel", "Precomputed"),
    f"{_ENGINES}.svm.CompiledKernelMachine": (f"{_SCORERS}.kernel.KernelMachine", "kernel"),
    f"{_ENGINES}.trees.predicting.CompiledTrees": (f"{_SCORERS}.trees.TreeEnsemble", "trees"),
    "bench.runtime.foreign.Foreign": (f"{_SCORERS}.external.ExternalEstimator", "foreign"),
    "bench.runtime.kernel.Band": (f"{_SCORERS}.kernel.CoefficientBand", "band"),
    "bench.runtime.kernel.KernelMachine": (f"{_SCORERS}.kernel.KernelMachine", "kernel"),
    "bench.runtime.neighbours.Neighbours": (f"{_SCORERS}.neighbors.NeighborsScorer", "neighbours"),
    "bench.runtime.neighbours.Search": (f"{_SCORERS}.neighbors.NeighborSearch", "search"),
    "bench.runtime.points.Points": (f"{_SCORERS}.points.ReferencePoints", "points"),
    "bench.runtime.trees.Trees": (f"{_SCORERS}.trees.TreeEnsemble", "trees"),
    f"{_SCORERS}.Linear": (f"{_SCORERS}.base.LinearScorer", "linear"),
    f"{_SCORERS}.Linked": (f"{_SCORERS}.base.LinkedScorer", "linked"),
    f"{_SCORERS}.Mean": (f"{_SCORERS}.base.MeanScorer", "mean"),
    f"{_SCORERS}.Network": (f"{_SCORERS}.base.NetworkScorer", "network"),
    f"{_SCORERS}.Quadratic": (f"{_SCORERS}.base.QuadraticScorer", "quadratic"),
    f"{_SCORERS}.Reordered": (f"{_SCORERS}.base.ReorderedScorer", "reordered"),
    f"{_SCORERS}.Stack": (f"{_SCORERS}.base.StackedScorer", "stack"),
}


def load_format2_skops(content: bytes, trust: Collection[str]) -> Any:
    """Load an archive of format 2. Trusting the stored name of a class trusts its current name."""
    current_names = [
        _FORMAT2_CLASSES[name][0]
        for name in files.get_trusted_types(trust) & _FORMAT2_CLASSES.keys()
    ]
    return files.load_skops(rewrite_nodes(content, _migrate_node), [*trust, *current_names])


def rewrite_nodes(content: bytes, rewrite: Callable[[Node], Node]) -> bytes:
    """Return a copy of a skops archive in which `rewrite` has been applied to each JSON object."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer, "w") as copy:
        for name in source.namelist():
            member: str | bytes = source.read(name)
            if name == "schema.json":
                member = json.dumps(json.loads(member, object_hook=rewrite))
            copy.writestr(name, member)
    return buffer.getvalue()


def _migrate_node(node: Node) -> Node:
    """Give an instance of a class in `_FORMAT2_CLASSES` its current class and attribute names."""
    stored_name = f"{node.get('__module__')}.{node.get('__class__')}"
    if node.get("__loader__") == "ObjectNode" and stored_name in _FORMAT2_CLASSES:
        current_name, object_name = _FORMAT2_CLASSES[stored_name]
        node["__module__"], _, node["__class__"] = current_name.rpartition(".")
        node["content"]["content"] = translate_keys(object_name, node["content"]["content"])
    return node
