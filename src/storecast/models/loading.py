"""Opening a saved model. The file names a registered model, and never code to import."""

import io
import json
import mmap
import struct
import zlib
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

from storecast.core.errors import InputError
from storecast.core.places import Place, on_disk, place
from storecast.core.threads import map_blocks
from storecast.models.base import Learnt, Model
from storecast.models.fitted import FittedModel
from storecast.models.parted import Parted
from storecast.models.registry import model_class
from storecast.models.saving import FORMAT

DAMAGE = (BadZipFile, EOFError, KeyError, TypeError, ValueError, struct.error)


def load(path: str | Path, mapped: bool = False) -> FittedModel:
    """A model that `save` or `--save` wrote. One that is `mapped` needs its file to stay as it is."""
    if not place(path).is_file():
        raise InputError(f"there is no saved model {path}.", "Write one with --save.")
    try:
        manifest = read_archive(place(path), mapped)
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


def read_archive(where: Place, mapped: bool = False) -> Any:
    """The manifest, with its arrays in their places."""
    with on_disk(where) as path, path.open("rb") as file, ZipFile(file) as archive:
        listed = archive.infolist()
        if mapped:
            memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        else:
            file.seek(0)
            memory = np.fromfile(file, np.uint8).data
    read = map_blocks(lambda block: _member(memory, listed[block.start]), len(listed), 1)
    members = {info.filename.removesuffix(".npy"): member for info, member in zip(listed, read, strict=True)}
    return json.loads(
        members["manifest"].tobytes(), object_hook=lambda v: members[str(v["$array"])] if "$array" in v else v
    )


def _member(memory: memoryview, info: ZipInfo) -> Any:
    """Where it lies. NumPy's own reader would copy each array twice, which for a large chain is a second."""
    start = info.header_offset + 30 + sum(struct.unpack_from("<HH", memory, info.header_offset + 26))
    if zlib.crc32(data := memory[start : start + info.file_size]) != info.CRC:
        raise BadZipFile(info.filename)
    if not info.filename.endswith(".npy"):
        return bytes(data)
    np.lib.format.read_magic(head := io.BytesIO(data[:4096]))
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(head)
    array = np.frombuffer(data[head.tell() :], dtype).reshape(shape, order="F" if fortran else "C")
    return np.require(array, requirements="A")


def build(declared: Any, value: Any, model: Any = None) -> Any:
    """`value` as the type that the code declares for it."""
    if value is None or isinstance(value, np.ndarray | bytes):
        return value
    if get_origin(declared) is UnionType:
        declared = next(option for option in get_args(declared) if option is not NoneType)
    if get_origin(declared) is tuple:
        return tuple(build(get_args(declared)[0], item, model) for item in value)
    kind = declared
    if declared is Learnt and "part_of" in value:
        kind = Parted
    elif declared is Learnt:
        kind, model = get_type_hints(type(model).learn)["return"], model.inner
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: build(hints[name], item, model) for name, item in value.items()})
    return model if declared is Model else value
