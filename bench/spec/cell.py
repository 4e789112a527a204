"""The specification of a cell (one configuration of a sweep), and the hashes that identify it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from bench.spec.checks import check_choice, check_integer
from bench.spec.decision import DecisionSpec
from bench.spec.options import (
    CvSpec,
    DatasetSpec,
    DecoderSpec,
    ImbalanceSpec,
    LearnerSpec,
    OptionSpec,
    StrategySpec,
    TuneSpec,
    check_no_search_space,
)
from bench.spec.redaction import (
    get_model_variables,
    has_references,
    literal_secrets,
    resolve_config,
)
from bench.utils import plugins

# Increment with any change that alters predictions, so that existing records are recomputed.
NUMERICS = 3

# These do not affect scores. The data's fingerprint is hashed instead of its path.
_UNHASHED_DATASET_KEYS = ("path", "credit")


@dataclass(frozen=True, eq=False)
class CellSpec:
    """One configuration of a sweep: an option for each config group.

    Attributes
    ----------
    config : dict
        The config that it was parsed from, as a record stores it: secrets are references.
    slot : str
        A hash of the user's overrides. Unlike the key, it does not change when a YAML file or the
        data is edited.
    dataset, strategy, decoder, learner, imbalance, cv, tune : OptionSpec
        The option of each config group. Each has a `name`.
    decision : DecisionSpec
        The misclassification costs and the review limit.
    seed : int
    engine : {"fused", "plain"}
    custom_metric : str or None
        The dotted name of the user's metric function.
    """

    config: dict[str, Any]
    slot: str
    dataset: DatasetSpec
    strategy: StrategySpec
    decoder: DecoderSpec
    learner: LearnerSpec
    imbalance: ImbalanceSpec
    cv: CvSpec
    tune: TuneSpec
    decision: DecisionSpec
    seed: int
    engine: str
    custom_metric: str | None

    @classmethod
    def from_config(cls, config: dict[str, Any], slot: str = "") -> Self:
        """Parse a resolved config. `slot` defaults to the hash of `config`."""
        return cls(
            config,
            slot or compute_hash(config),
            DatasetSpec.from_config(config["dataset"], CvSpec.from_config(config["cv"])),
            StrategySpec.from_config(config["strategy"]),
            DecoderSpec.from_config(config["decoder"]),
            LearnerSpec.from_config(config["learner"]),
            ImbalanceSpec.from_config(config["imbalance"]),
            CvSpec.from_config(config["cv"]),
            TuneSpec.from_config(config["tune"]),
            DecisionSpec.from_config(config),
            config["seed"],
            config["engine"],
            config.get("metric"),
        )

    def validate(self) -> None:
        """Raise a `UserError` if a value is invalid. Stored cells are loaded without this check."""
        check_integer("seed", self.seed, 0)
        check_choice("engine", self.engine, ("fused", "plain"))
        for group in ("strategy", "decoder", "imbalance"):
            check_no_search_space(group, self.config[group])
        self.decoder.validate()
        self.learner.validate()
        self.cv.validate(self.dataset)
        self.tune.validate()

    def with_nodes(self, **nodes: Mapping[str, Any]) -> Self:
        """Return a cell whose config has `nodes` instead of the nodes of the same names."""
        return self.from_config(self.config | nodes)

    def with_options(self, **options: OptionSpec) -> Self:
        """Return a cell with `options` in their groups, as in `with_options(cv=other.cv)`.

        Use this and not `dataclasses.replace`, which would leave `config` and `slot` outdated.
        """
        return self.with_nodes(**{group: option.to_config() for group, option in options.items()})

    @property
    def problem_hash(self) -> str:
        """A hash that is equal for cells with the same data, folds and costs."""
        keys = ("dataset", "cv", "seed", "costs", "max_review")
        return compute_hash([self.config.get(key) for key in keys])

    def resolve_references(self, *groups: str) -> Self:
        """Get a copy, never to be stored, with the values that the nodes of `groups` reference."""
        if not (groups := tuple(group for group in groups if has_references(self.config[group]))):
            return self
        return self.from_config(resolve_config(self.config, groups), self.slot)

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, str]]:
        """Send the referenced values too, as a worker may not have the driver's environment."""
        return vars(self), get_model_variables(self.config)

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, str]]) -> None:
        vars(self).update(state[0])
        literal_secrets.update(state[1])

    def iter_targets(self) -> Iterator[str]:
        """Yield the dotted names of the classes and functions that the cell calls."""
        yield from plugins.iter_targets(self.config)
        if self.custom_metric:
            yield self.custom_metric

    def compute_key(self, fingerprint: str, versions: Mapping[str, str]) -> str:
        """Compute the hash under which the cell's record is stored.

        Parameters
        ----------
        fingerprint : str
            The hash of the dataset's content.
        versions : mapping of str to str
            The result of `plugins.get_code_versions` for the cell's targets.
        """
        dataset = {
            k: v for k, v in self.config["dataset"].items() if k not in _UNHASHED_DATASET_KEYS
        }
        return compute_hash([self.config | {"dataset": dataset}, fingerprint, versions, NUMERICS])


def compute_hash(value: object) -> str:
    """Compute 12 hex digits of the SHA-256 of `value` as JSON with sorted keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
