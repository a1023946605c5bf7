"""Where a file lies: on a disk, or at an S3 URL."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from storecast.core.errors import InputError
from storecast.core.extras import require

URL = re.compile(r"s3a?:/+([^/]*)/*(.*)", re.DOTALL)  # a Path drops one of the two slashes
DELTA, DELTA_LOG = ".delta", "_delta_log"
SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID")
RETRIES: Any = {"max_retries": 6, "retry_timeout": timedelta(seconds=60)}


@dataclass(frozen=True, order=True)
class Remote:
    """An object, or a prefix of objects, with the few methods of a Path that are needed."""

    bucket: str
    key: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "Remote":
        return Remote(self.bucket, f"{self.key}/{name}".lstrip("/"))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    @property
    def parent(self) -> "Remote":
        return Remote(self.bucket, self.key.rpartition("/")[0])

    def resolve(self) -> "Remote":
        return self

    def is_file(self) -> bool:
        return bool(self.key) and self.facts() is not None

    def exists(self) -> bool:
        with self._calling() as store:
            return self.is_file() or any(store.list(self.key or None, chunk_size=1))

    def facts(self) -> Any:
        """Its `size` and `e_tag`, or None if there is no such object."""
        with self._calling() as store:
            try:
                return store.head(self.key)
            except FileNotFoundError:
                return None

    def below(self) -> list["Remote"]:
        with self._calling() as store:
            return [Remote(self.bucket, each["path"]) for page in store.list(self.key or None) for each in page]

    def start(self, count: int) -> bytes:
        with self._calling() as store:
            return bytes(store.get_range(self.key, start=0, length=count)) if store.head(self.key)["size"] else b""

    def download(self, path: Path) -> None:
        with self._calling() as store, path.open("wb") as file:
            file.writelines(store.get(self.key))

    def upload(self, path: Path) -> None:
        """An object appears whole or not at all."""
        with self._calling() as store:
            store.put(self.key, path)

    def remove(self) -> None:
        with self._calling() as store:
            store.delete([each.key for each in self.below()])

    @contextmanager
    def _calling(self) -> Iterator[Any]:
        require("s3", "an S3 URL")
        from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

        try:
            yield _store(self.bucket, tuple(s3_options().items()))
        except (PermissionDeniedError, UnauthenticatedError):
            raise InputError(
                f"access to {self} is denied.", "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION."
            ) from None
        except (BaseError, FileNotFoundError) as error:
            if "NoSuchBucket" in str(error):
                raise InputError(
                    f"there is no bucket {self.bucket}.", "Check its name, and AWS_ENDPOINT_URL."
                ) from None
            raise OSError(f"{self} failed: {reason_of(error)}") from None


Place: TypeAlias = Path | Remote


def place(name: str | Place) -> Place:
    if isinstance(name, Remote):
        return name
    if not (url := URL.fullmatch(str(name))):
        return Path(name).expanduser()
    if not re.fullmatch(r"[\w.-]+", url[1]):  # which is not repeated, since it may hold a password
        raise InputError(
            "an S3 URL is s3://BUCKET/KEY.", "Credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return Remote(url[1], url[2].rstrip("/"))


def s3_options() -> dict[str, str]:
    """Three libraries reach S3. Each takes the credentials from the environment itself, and the rest from here."""
    environment = os.environ
    options = {"aws_region": environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION") or "us-east-1"}
    if endpoint := environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL"):
        options |= {"aws_endpoint": endpoint, "aws_allow_http": str(endpoint.startswith("http://")).lower()}
    return options


def reaching(where: Place) -> dict[str, Any]:
    """The keywords with which Polars reads it."""
    return {"storage_options": s3_options(), "credential_provider": None} if isinstance(where, Remote) else {}


def reason_of(error: BaseException) -> str:
    """In a line. A server that refuses a request may repeat its credentials."""
    text = str(error).partition("\n\n")[0]
    for secret in filter(None, map(os.environ.get, SECRETS)):
        text = text.replace(secret, "...")
    return " ".join(text.split())[:300]


@contextmanager
def on_disk(where: Place) -> Iterator[Path]:
    """The file itself, or a copy of it for a while."""
    if isinstance(where, Path):
        yield where
        return
    with TemporaryDirectory() as folder:
        where.download(copy := Path(folder) / "copy")
        yield copy


def version_of(where: Place) -> str:
    """What changes when the file does, or the folder's files."""
    if isinstance(where, Remote):
        return str(facts["e_tag"]) if (facts := where.facts()) else str(sorted(where.below()))
    return str([(each.stat().st_size, each.stat().st_mtime_ns) for each in (where, *sorted(where.rglob("*")))])


def make_folder(where: Place) -> None:
    if isinstance(where, Path):
        where.mkdir(parents=True, exist_ok=True)


def size_of(where: Place) -> int:
    return int(where.facts()["size"]) if isinstance(where, Remote) else where.stat().st_size


def remove_folder(where: Place) -> None:
    where.remove() if isinstance(where, Remote) else shutil.rmtree(where, ignore_errors=True)


@cache
def _store(bucket: str, options: tuple[tuple[str, Any], ...]) -> Any:
    from obstore.store import S3Store

    config: Any = dict(options)
    client: Any = {"allow_http": config.pop("aws_allow_http", "false"), "timeout": timedelta(hours=1)}
    return S3Store(bucket, config=config, client_options=client, retry_config=RETRIES)
