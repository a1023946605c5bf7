"""Saved models: one zip file of NumPy arrays and safetensors, with a JSON manifest that says how they fit together."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

import numpy as np

from storecast.core.atomic import replacing
from storecast.core.errors import InputError
from storecast.core.settings import Settings
from storecast.models.registry import registered_name

if TYPE_CHECKING:
    from storecast.models.fitted import FittedModel

FORMAT = 1


def save(fitted: "FittedModel", path: Path) -> None:
    name = registered_name(type(fitted.model))
    if name is None:
        raise InputError(f"{fitted.model.name} cannot be saved.", "Only the models that `storecast models` lists can.")
    write_archive(path, {"format": FORMAT, "model": name, "fitted": fitted})


def write_archive(path: Path, content: dict[str, Any]) -> None:
    """`content` may hold dataclasses, settings, arrays and bytes."""
    arrays: dict[int, Any] = {}  # by identity, so that an array held twice is stored once
    weights: list[bytes] = []

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.setdefault(id(value), value)
            return {"$array": list(arrays).index(id(value))}
        if isinstance(value, bytes):
            weights.append(value)
            return {"$array": f"{len(weights) - 1}.safetensors"}
        if isinstance(value, Settings):
            return value.model_dump(mode="json", warnings=False)
        if is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in fields(value)}
        return value.item()

    manifest = json.dumps(content, default=encode)
    members = {str(number): array for number, array in enumerate(arrays.values())}
    with replacing(path) as scratch:
        with scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, manifest=np.frombuffer(manifest.encode(), np.uint8), **members)
        with ZipFile(scratch, "a") as archive:
            for number, each in enumerate(weights):
                archive.writestr(f"{number}.safetensors", each)
