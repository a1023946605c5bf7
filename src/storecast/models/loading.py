"""Opening a saved model. The file names a registered model, and never code to import."""

import json
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints
from zipfile import BadZipFile

import numpy as np

from storecast.core.errors import InputError
from storecast.core.threads import map_blocks
from storecast.models.base import Learnt, Model
from storecast.models.fitted import FittedModel
from storecast.models.registry import model_class
from storecast.models.saving import FORMAT

DAMAGE = (BadZipFile, EOFError, KeyError, TypeError, ValueError)
SHARES = 8


def load(path: str | Path) -> FittedModel:
    """A model that `save` or `--save` wrote."""
    if not Path(path).is_file():
        raise InputError(f"there is no saved model {path}.", "Write one with --save.")
    try:
        manifest = read_archive(Path(path))
        if manifest["format"] <= FORMAT:
            model = model_class(manifest["model"])(**manifest["fitted"]["model"])
            fitted: FittedModel = build(FittedModel, manifest["fitted"], model)
            return fitted
    except InputError:
        raise
    except DAMAGE:
        raise InputError(f"{path} is not a saved model, or is damaged.", "Fit the model again, with --save.") from None
    raise InputError(
        f"{path} has format {manifest['format']}, and this storecast reads up to {FORMAT}.", "Upgrade storecast."
    )


def read_archive(path: Path) -> Any:
    """The manifest, with its arrays in their places. Checking their sums is most of the work, so threads share it."""

    def read(block: slice) -> dict[str, Any]:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return {name: archive[name] for name in archive.files[block.start :: SHARES]}

    members = {name: member for share in map_blocks(read, SHARES, 1) for name, member in share.items()}
    return json.loads(
        members["manifest"].tobytes(), object_hook=lambda v: members[str(v["$array"])] if "$array" in v else v
    )


def build(declared: Any, value: Any, model: Any = None) -> Any:
    """`value` as the type that the code declares for it."""
    if value is None or isinstance(value, np.ndarray | bytes):
        return value
    if get_origin(declared) is UnionType:
        declared = next(option for option in get_args(declared) if option is not NoneType)
    if get_origin(declared) is tuple:
        return tuple(build(get_args(declared)[0], item, model) for item in value)
    kind = declared
    if declared is Learnt:
        kind, model = get_type_hints(type(model).learn)["return"], model.inner
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: build(hints[name], item, model) for name, item in value.items()})
    return model if declared is Model else value
