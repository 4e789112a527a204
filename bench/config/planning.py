"""Convert combinations to cells, and group the cells into plans."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache

from bench.config.composer import Choices, Config
from bench.config.expansion import Combination, ValueOverrides
from bench.config.interpolation import find_templates
from bench.data.io.code_file import resolve_code_matrix
from bench.models.decision import read_costs
from bench.results.metrics.registry import find_metric
from bench.runner.search.space import list_race_options
from bench.spec import CellSpec, DecisionSpec, LearnerSpec, Limits, Plan, Question, compute_hash
from bench.spec.options import OptionSpec
from bench.spec.plan import OptionsByName
from bench.spec.redaction import literal_secrets, redact_config, redact_literals
from bench.utils.config_groups import CONFIG_GROUPS
from bench.utils.errors import UserError

# Config keys that identify a cell.
_IDENTITY_KEYS = (
    "dataset",
    "strategy",
    "decoder",
    "learner",
    "imbalance",
    "cv",
    "tune",
    "seed",
    "engine",
)
_DECISION_KEYS = ("costs", "max_review")  # part of the identity only if they are set

# Config keys that belong to a plan.
_QUESTION_KEYS = ("question", "focus", "published")
_LIMIT_KEYS = ("max_latency_us", "max_fit_s", "max_model_mb")
_RUN_KEYS = (
    "metric",
    "search",
    "budget_s",
    "workers",
    "timeout_s",
    "force",
    "tracking_uri",
    "report",
)
_SETTING_KEYS = (*_RUN_KEYS, *_QUESTION_KEYS, *_LIMIT_KEYS, "study", "executor")

type _CostsReader = Callable[[str], Config]
type _CellsByHash = dict[str, tuple[CellSpec, Combination]]


def build_plans(combinations: Iterable[Combination], command: str) -> list[Plan]:
    """Build one plan for each distinct set of settings. Duplicate cells are dropped."""
    groups: dict[str, tuple[Config, _CellsByHash]] = {}
    read_costs_cached = cache(read_costs)
    literal_secrets.clear()
    for combination in combinations:
        config = _build_config(combination, read_costs_cached)
        settings = {key: config[key] for key in _SETTING_KEYS}
        if config["study"] is None:
            settings["study"] = combination.choices["experiment"] or "default"
        cell = _build_cell(config, combination.choices, combination.value_overrides)
        cell.validate()
        _, cells_by_hash = groups.setdefault(compute_hash(settings), (settings, {}))
        cells_by_hash.setdefault(compute_hash(cell.config), (cell, combination))
    return [
        _build_plan(dict(cells_by_hash.values()), settings, command, read_costs_cached)
        for settings, cells_by_hash in groups.values()
    ]


def _build_plan(
    combinations: dict[CellSpec, Combination],
    settings: Config,
    command: str,
    costs_reader: _CostsReader,
) -> Plan:
    if find_metric(settings["metric"]).input_kind == "decision" and any(
        cell.decision == DecisionSpec() for cell in combinations
    ):
        raise UserError(f"metric={settings['metric']} needs costs=FILE or max_review=FRACTION.")
    address = settings["executor"].get("address")
    plan = Plan(
        list(combinations),
        study=str(settings["study"]),
        question=Question(*(settings[key] for key in _QUESTION_KEYS)),
        limits=Limits(*(settings[key] for key in _LIMIT_KEYS)),
        backend=settings["executor"]["backend"],
        address=address and str(address),
        command=command,
        overridden_keys=frozenset(
            key for combination in combinations.values() for key in combination.overridden_keys
        ),
        **{key: settings[key] for key in _RUN_KEYS},
    )
    if plan.search != "race":
        return plan
    return replace(plan, race_options=_compose_race_options(plan, combinations, costs_reader))


def _compose_race_options(
    plan: Plan, combinations: Mapping[CellSpec, Combination], costs_reader: _CostsReader
) -> dict[str, OptionsByName]:
    """Compose the options that a race may try, from the first cell of each problem.

    An option can depend on the problem, through an interpolation such as `${seed}`.
    """

    def compose_option(cell: CellSpec, group: str, name: str) -> OptionSpec:
        combination = combinations[cell].with_options(**{group: name})
        config = _build_config(combination, costs_reader)
        return getattr(_build_cell(config, combination.choices, combination.value_overrides), group)

    names_by_group = list_race_options(plan.metric, plan.overridden_keys)
    first_cells = {cell.problem_hash: cell for cell in reversed(plan.cells)}
    return {
        problem_hash: {
            (group, name): compose_option(cell, group, name)
            for group, names in names_by_group.items()
            for name in names
            if name != getattr(cell, group).name
        }
        for problem_hash, cell in first_cells.items()
    }


def _build_config(combination: Combination, costs_reader: _CostsReader) -> Config:
    """Build the redacted config, with the content of its costs file and the metric it implies."""
    templates = find_templates(combination.composed, combination.start_time)
    config = redact_config(combination.resolve_config(), templates)
    if config["costs"] is None:
        return config
    overrides = combination.value_overrides
    implies_cost_metric = "metric" not in overrides and (
        "costs" in overrides or config["metric"] == Plan.metric
    )
    metric = "cost" if implies_cost_metric else config["metric"]
    return config | {"costs": costs_reader(str(config["costs"])), "metric": metric}


def _build_cell(config: Config, choices: Choices, overrides: ValueOverrides) -> CellSpec:
    """Build the cell from the keys that identify it. Its slot hashes its options and overrides."""
    identity = {
        key: {"name": choices[key]} | config[key] if key in CONFIG_GROUPS else config[key]
        for key in _IDENTITY_KEYS
    }
    identity |= {key: config[key] for key in _DECISION_KEYS if config[key] is not None}
    # A record stores the scores of a custom metric, so an edit of the metric must give new cells.
    if "." in str(config["metric"]):
        identity["metric"] = config["metric"]
    if identity["cv"].get("protocol") == "auto":
        identity["cv"] = _resolve_auto_cv(identity["cv"], identity["dataset"], overrides)
    if identity["strategy"].get("code") == "custom":
        identity["strategy"] = resolve_code_matrix(identity["strategy"])
    learner = LearnerSpec.from_config(identity["learner"])
    # Search ranges identify only a cell that searches them: `space` never, `grid` if it is tuned.
    identity["learner"].pop("space", None)
    if identity["tune"].get("search"):
        identity["tune"]["metric"] = config["metric"]
    else:
        identity["learner"].pop("grid", None)
    options = {group: option for group, option in choices.items() if group != "executor"}
    options["cv"] = identity["cv"]["name"]
    values = {
        key: redact_literals(value, literal_secrets, tuple(key.split(".")))
        for key, value in overrides.items()
        if key.split(".")[0] not in _SETTING_KEYS
    }
    slot = compute_hash([options, values, identity["tune"].get("metric")])
    cell = CellSpec.from_config(identity, slot)
    return replace(cell, learner=replace(cell.learner, grid=learner.grid, space=learner.space))


def _resolve_auto_cv(cv: Config, dataset: Config, overrides: ValueOverrides) -> Config:
    """Return the node of the option that `cv=auto` selects for this dataset."""
    protocol, keys = "stratified", ["folds", "repeats"]
    if dataset.get("split") is not None:
        protocol, keys = "holdout", ["official", "test_fraction", "repeats"]
    elif dataset.get("time") not in (None, "none"):
        protocol = "forward"
    if unused := [key for key in overrides if key.startswith("cv.") and key[3:] not in keys]:
        fix = "dataset.split names the test rows" if protocol == "holdout" else "add cv=holdout"
        raise UserError(f"{unused[0]} has no use under cv={protocol}: {fix}.")
    return {"name": protocol, "protocol": protocol} | {key: cv[key] for key in keys}
