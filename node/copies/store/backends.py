"""A store is a folder or an S3 bucket, and all that is asked of it is to keep named bytes."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

from memspace.node.system.home import write_private
from memspace.origin.errors import BadInput, MemspaceError

ROOT = "v1"
LARGEST_OBJECT = 5 << 20
"""No more of an object is read, so a longer one fails its check."""

_BUCKET = re.compile(r"s3://[A-Za-z0-9][A-Za-z0-9._-]{1,254}(/[A-Za-z0-9._=+-]+)*")
_KEY_SOURCES = (
    *("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_METADATA_ENDPOINT"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
)
_KEY_DETAILS = (
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME"),
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
)
_PLACES = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT", "AWS_ENDPOINT_URL")
_OTHERS = ("AWS_ENDPOINT_URL_S3", "AWS_ALLOW_HTTP", "AWS_VIRTUAL_HOSTED_STYLE_REQUEST")
_FORMS = (
    (
        "ENDPOINT",
        r"https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~%/-]*)?",
        "a URL such as https://HOST:PORT",
    ),
    ("REGION", r"[A-Za-z0-9._-]+", "a name such as eu-west-1"),
    ("ACCESS_KEY_ID", r"[ -~]+", "the key alone, on one line"),
    ("SESSION_TOKEN", r"[ -~]+", "the token alone, on one line"),
)
"""By a part of a variable's name."""


class StoreDown(MemspaceError):
    """The text names the cause and the next step, and never a credential."""

    def __init__(self, text: str, for_host: str | None = None) -> None:
        """A token's host has no store to set, so its next step may be another."""
        super().__init__(text)
        self.for_host = for_host or text


class Stored(NamedTuple):
    name: str
    """From the top of the store."""
    size: int
    modified: datetime


class Store(Protocol):
    """Names are paths under `ROOT`. Every method may raise StoreDown."""

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, data: bytes) -> None: ...

    def delete(self, names: Sequence[str]) -> None: ...

    def list(self, folder: str) -> list[Stored]:
        """At any depth."""


def store_url(text: str) -> str:
    """In its one spelling. A plain path is a folder."""
    text = text.strip()
    if text.lower().startswith("s3://"):
        url = "s3" + text[2:].rstrip("/")
        if not _BUCKET.fullmatch(url) or {".", ".."} & {*url.split("/")}:
            raise BadInput("That is not s3://BUCKET/PREFIX. Keys go in AWS_* variables.")
        return url
    if text.lower().startswith(("file:///", "file://localhost/")):
        text = url2pathname("/" + text.split("/", 3)[3])
    elif not text or "://" in text or text.lower().startswith(("s3:", "file:")):
        raise BadInput("A store is a folder, as a path or file:///PATH, or s3://BUCKET/PREFIX.")
    if "\0" in text:
        raise BadInput("A folder's name cannot hold a null character.")
    return Path(os.path.abspath(os.path.expanduser(text))).as_uri()


def folder_at(url: str) -> Path | None:
    return Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


def aws_variables(environment: Mapping[str, str]) -> dict[str, str]:
    names = (*_KEY_SOURCES, *_KEY_DETAILS, *_PLACES, *_OTHERS)
    given = {name: environment.get(name, "").strip() for name in names}  # as pasted into a CI
    return {name: value for name, value in given.items() if value}


def open_store(url: str, variables: Mapping[str, str]) -> Store:
    """`url` is from `store_url`, and `variables` from `aws_variables`."""
    return FolderStore(root) if (root := folder_at(url)) else BucketStore(url, variables)


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, name: str) -> bytes | None:
        with self._using():
            if not (path := self._root / name).is_file():  # a pipe would block for ever
                return None
            with suppress(FileNotFoundError), path.open("rb") as file:
                return file.read(LARGEST_OBJECT)
        return None

    def put(self, name: str, data: bytes) -> None:
        with self._using():
            for parent in reversed(Path(name).parents[:-1]):
                (self._root / parent).mkdir(exist_ok=True)
            write_private(self._root / name, data)

    def delete(self, names: Sequence[str]) -> None:
        with self._using():
            for name in names:
                (self._root / name).unlink(missing_ok=True)
            for folder in {Path(name).parent for name in names}:
                with suppress(OSError):
                    (self._root / folder).rmdir()

    def list(self, folder: str) -> list[Stored]:
        found = []
        with self._using():
            for path in (self._root / folder).rglob("*"):
                with suppress(FileNotFoundError):
                    if path.is_file():
                        status, name = path.stat(), path.relative_to(self._root).as_posix()
                        modified = datetime.fromtimestamp(status.st_mtime, UTC)
                        found.append(Stored(name, status.st_size, modified))
        return found

    @contextmanager
    def _using(self) -> Iterator[None]:
        """A missing root is never made again: its disk may be unmounted."""
        try:
            if not (self._root / ROOT).is_dir():
                raise StoreDown(
                    f"The store in {self._root} is not there. Mount it, or run "
                    "`memspace store set` to start it anew.",
                    for_host=f"The store in {self._root} is not there. Mount it at that path.",
                )
            yield
        except OSError as error:
            raise StoreDown(
                f"Cannot use the store in {self._root}: {error.strerror}. Mend that, then retry."
            ) from None


@contextmanager
def _without_aws_variables() -> Iterator[None]:
    """The library would mix in the shell's, which may be for another account or server."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _check_variables(url: str, variables: Mapping[str, str]) -> None:
    """The library panics at what fits no request, and with no keys asks the metadata address."""
    is_half = ("AWS_ACCESS_KEY_ID" in variables) != ("AWS_SECRET_ACCESS_KEY" in variables)
    if is_half or not any(name in variables for name in _KEY_SOURCES):
        raise StoreDown(
            f"There are no keys for {url}. Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    for name, value in variables.items():
        for part, form, wanted in _FORMS:
            if part in name and not re.fullmatch(form, value):
                raise StoreDown(f"{name} cannot be used. Set it to {wanted}.")


class BucketStore:
    def __init__(self, url: str, variables: Mapping[str, str]) -> None:
        from obstore.store import S3Store

        self._url = url
        _check_variables(url, variables)
        config: Any = {name.lower(): value for name, value in variables.items()}
        for wanted, spellings in (
            ("aws_endpoint", ("aws_endpoint_url_s3", "aws_endpoint_url", "aws_endpoint")),
            ("aws_region", ("aws_region", "aws_default_region")),
        ):
            if given := [config.pop(name) for name in spellings if name in config]:
                config[wanted] = given[0]
        # All that goes there is sealed, and a request is signed without showing the secret key.
        config.pop("aws_allow_http", None)
        options: Any = {
            "allow_http": config.get("aws_endpoint", "").startswith("http://"),
            "connect_timeout": timedelta(seconds=5),
            "timeout": timedelta(minutes=5),
            "read_timeout": timedelta(seconds=60),
        }
        retries: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
        with self._using(), _without_aws_variables():
            self._bucket = S3Store.from_url(
                url, config=config, client_options=options, retry_config=retries
            )

    def get(self, name: str) -> bytes | None:
        with self._using(), suppress(FileNotFoundError):
            found = self._bucket.get(name)
            return b"" if found.meta["size"] > LARGEST_OBJECT else bytes(found.bytes())
        return None

    def put(self, name: str, data: bytes) -> None:
        with self._using():
            self._bucket.put(name, data, use_multipart=False)

    def delete(self, names: Sequence[str]) -> None:
        with self._using(), suppress(FileNotFoundError):
            if names:
                self._bucket.delete(names)

    def list(self, folder: str) -> list[Stored]:
        with self._using():
            found = self._bucket.list(folder).collect()
        return [Stored(each["path"], each["size"], each["last_modified"]) for each in found]

    @contextmanager
    def _using(self) -> Iterator[None]:
        """The library's own messages are pages long, and may quote a key's id."""
        from obstore import exceptions

        try:
            yield
        except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError):
            text = (
                f"{self._url} refuses these keys. Check the AWS_* variables and this machine's "
                "clock"
            )
            raise StoreDown(f"{text}, then run `memspace store set` again.", f"{text}.") from None
        except FileNotFoundError:
            raise StoreDown(f"There is no bucket at {self._url}. Create it first.") from None
        except (exceptions.BaseError, OSError, ValueError):
            raise StoreDown(
                f"Cannot reach {self._url}. Check the network, AWS_ENDPOINT_URL and AWS_REGION."
            ) from None
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # the library does not export it
                raise
            raise StoreDown(
                f"No request can be made to {self._url}. Check AWS_ENDPOINT_URL and the keys."
            ) from None
