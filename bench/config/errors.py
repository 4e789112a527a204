"""Convert the exceptions of Hydra, OmegaConf and YAML to short `UserError` messages."""

from collections.abc import Iterator
from contextlib import contextmanager

import yaml
from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from bench.config.overrides import build_unknown_name_error
from bench.utils.errors import UserError


@contextmanager
def translate_hydra_errors() -> Iterator[None]:
    """Raise each configuration error of the block as a `UserError`."""
    try:
        yield
    except MissingConfigException as error:
        if error.options:
            group, _, option = str(error.missing_cfg_file).rpartition("/")
            raise build_unknown_name_error(group, option, error.options) from error
        raise UserError(f"There is no config file {error.missing_cfg_file}.yaml.") from error
    except MissingMandatoryValue as error:
        key = error.full_key
        raise UserError(f"{key} has no value. Set it with {key}=VALUE.") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise UserError(str(error).strip() or str(error.__cause__).strip()) from error
