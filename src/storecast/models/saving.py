"""Saved models: one zip file of NumPy arrays and safetensors, with a JSON manifest that says how they fit together."""

import json
import struct
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile, ZipInfo

import numpy as np

from storecast.core.atomic import replacing
from storecast.core.errors import InputError
from storecast.core.places import Place
from storecast.core.settings import Settings
from storecast.models.registry import registered_name

if TYPE_CHECKING:
    from storecast.models.fitted import FittedModel

FORMAT = 1
ALIGNMENT, PADDING = 64, 0xD935  # and the id of a zip's field for that
HEADERS = 30 + 4 + 20  # of a member, of its padding and of its 64-bit sizes


def save(fitted: "FittedModel", path: Path) -> None:
    name = registered_name(type(fitted.model))
    if name is None:
        raise InputError(f"{fitted.model.name} cannot be saved.", "Only the models that `storecast models` lists can.")
    write_archive(path, {"format": FORMAT, "model": name, "fitted": fitted})


def write_archive(path: Place, content: dict[str, Any]) -> None:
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
    members["manifest"] = np.frombuffer(manifest.encode(), np.uint8)
    with replacing(path) as scratch, scratch.open("wb") as file, ZipFile(file, "w") as archive:
        for name, array in members.items():
            # Padded so that the values are aligned, and the file can be mapped into memory.
            member = ZipInfo(f"{name}.npy")
            padding = -(file.tell() + HEADERS + len(member.filename)) % ALIGNMENT
            member.extra = struct.pack("<HH", PADDING, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)
        for number, each in enumerate(weights):
            archive.writestr(f"{number}.safetensors", each)
