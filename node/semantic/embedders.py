"""What turns text into vectors: an ONNX model on this machine, or an OpenAI-compatible endpoint."""

import json
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec

from memspace.node.system.address import Address
from memspace.origin.errors import MemspaceError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    Floats = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
STORED_AS = "<f2"


class CannotEmbed(MemspaceError):
    """A missing package or model, or an endpoint that fails. Its text is for the owner only."""


def require(*modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise CannotEmbed(
            f"Semantic search needs {', '.join(missing)}. "
            "Install memspace again with its extra, `memspace[semantic]`."
        )


def unit_rows(rows: "ArrayLike") -> "Floats":
    """Raises ValueError unless they are rows of finite numbers, all as long."""
    import numpy as np

    vectors = np.asarray(rows, dtype=np.float32)
    if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
        raise ValueError("not vectors")
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, dtype=np.float32)


_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 256


class LocalModel:
    def __init__(self, folder: Path, threads: int = 0) -> None:
        """No `threads` means one for each core."""
        require("numpy", "onnxruntime", "tokenizers")
        # From the moment it is imported, ONNX Runtime reports to its maker unless told not to.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._folder = folder
        weights = str(weights_in(folder))
        try:
            tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            pooling = json.loads(path.read_bytes()) if (path := folder / _POOLING).is_file() else {}
            self._first_token = bool(pooling.get("pooling_mode_cls_token"))
        except Exception as error:  # both libraries raise classes of their own, with no base
            raise self._unusable(error) from None
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        outputs = [entry.name for entry in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def embed(self, texts: Sequence[str], seconds: float | None = None) -> "Floats":
        """One at a time: no slower on a CPU, and in a quantised batch texts affect each other."""
        try:
            return unit_rows([self._run(text.encode(errors="replace").decode()) for text in texts])
        except Exception as error:
            raise self._unusable(error) from None

    def _run(self, text: str) -> Any:
        import numpy as np

        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        ((states,),) = self._session.run([self._output], {n: known[n] for n in self._inputs})
        if states.ndim == 1:
            return states
        return states[0] if self._first_token else states.mean(axis=0)

    def _unusable(self, error: Exception) -> CannotEmbed:
        return CannotEmbed(
            f"The model in {self._folder} cannot be run ({type(error).__name__}). "
            "Delete it and fetch it again, or name another as `model` under [semantic]."
        )


def weights_in(folder: Path) -> Path:
    for name in _WEIGHTS:
        if (folder / name).is_file() and (folder / _TOKENIZER).is_file():
            return folder / name
    raise CannotEmbed(
        f"There is no model in {folder}: it needs {_TOKENIZER}, and {' or '.join(_WEIGHTS[1:])}. "
        "Put them there, or correct `model` under [semantic]."
    )


def stamp_of(folder: Path) -> str | None:
    """Changes when the weights are replaced; None if they are gone."""
    with suppress(CannotEmbed, OSError):
        status = weights_in(folder).stat()
        return f"{status.st_size}/{status.st_mtime_ns}"
    return None


def fetch(model: str, beside: Path) -> Path:
    """The model's folder, downloaded if need be. A relative one is looked for `beside`."""
    require("numpy", "onnxruntime", "tokenizers")
    folder = beside / os.path.expanduser(model)
    if folder.is_dir() or os.path.isabs(model) or model.startswith(("~", ".")):
        return folder
    require("huggingface_hub")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with suppress(Exception):
        return _download(model, cached=True)
    try:
        return _download(model, cached=False)
    except Exception as error:  # its text may hold a signed address
        raise CannotEmbed(
            f"Cannot fetch {model} in ONNX form from Hugging Face ({type(error).__name__}). "
            "Check the name and the network, or name a folder as `model` under [semantic]."
        ) from None


def _download(model: str, cached: bool) -> Path:
    from huggingface_hub import hf_hub_download

    def get(name: str) -> Path:
        return Path(hf_hub_download(model, name, local_files_only=cached))

    folder = get(_TOKENIZER).parent
    if model != DEFAULT_MODEL:
        with suppress(Exception):  # most models have none
            get(_POOLING)
    for name in _WEIGHTS[:-1]:
        with suppress(Exception):
            get(name)
            return folder
    get(_WEIGHTS[-1])
    return folder


TIMEOUT_SECONDS = 20.0
_BATCH = 64
_LARGEST_REPLY = 32 * 2**20


class _Row(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Row]


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        return Address(urlsplit(url).hostname or "", 0).is_loopback
    return False


def shown(url: str) -> str:
    """Without the parts in which people put keys."""
    address = url.partition("?")[0].partition("#")[0]
    scheme, mark, rest = address.rpartition("://")
    return scheme + mark + rest.rpartition("@")[2]


class Endpoint:
    """Nothing that it says is ever shown."""

    def __init__(self, url: str, model: str, key_variable: str | None) -> None:
        require("numpy")
        self._url, self._shown = _embeddings_url(url), shown(url)
        self._model = model
        self._headers = {"Content-Type": "application/json", "User-Agent": "memspace"}
        if key_variable:
            self._headers["Authorization"] = f"Bearer {self._key(key_variable)}"

    def embed(self, texts: Sequence[str], seconds: float | None = None) -> "Floats":
        rows: list[list[float]] = []
        try:
            for start in range(0, len(texts), _BATCH):
                batch = [t.encode("utf-8", "replace").decode() for t in texts[start:][:_BATCH]]
                body = msgspec.json.encode({"model": self._model, "input": batch})
                data = msgspec.json.decode(self._in_time(body, seconds), type=_Reply).data
                if len(data) != len(batch):
                    raise ValueError("too few or too many")
                rows += [row.embedding for row in sorted(data, key=lambda row: row.index)]
            return unit_rows(rows)
        except (msgspec.DecodeError, ValueError):
            raise self._failure("did not answer with a vector for each text") from None

    def _key(self, variable: str) -> str:
        # The variable is not named, in case the key itself was written in its place.
        key = os.environ.get(variable, "").strip()
        if not key or not key.isascii() or not key.isprintable():
            raise CannotEmbed(
                "The environment variable that `api_key_variable` under [semantic] names holds "
                "no key. Set it, and try again."
            )
        if urlsplit(self._url).scheme != "https" and not is_loopback(self._url):
            raise CannotEmbed(f"The key would go to {self._shown} unencrypted. Use https.")
        return key

    def _in_time(self, body: bytes, seconds: float | None) -> bytes:
        """A socket's timeout is for each read, so alone it would let a trickle go on for ever."""
        seconds = TIMEOUT_SECONDS if seconds is None else max(0.01, min(seconds, TIMEOUT_SECONDS))
        outcome: Future[bytes] = Future()

        def post() -> None:
            try:
                outcome.set_result(self._post(body, seconds + 1))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=post, name="memspace-endpoint", daemon=True).start()
        try:
            return outcome.result(seconds)
        except TimeoutError:
            raise self._failure(f"did not answer within {seconds:.3g} s") from None

    def _post(self, body: bytes, seconds: float) -> bytes:
        from http.client import HTTPException
        from urllib import request

        # Built by hand, so that it has no handler for redirects, which would pass the key on.
        opener = request.OpenerDirector()
        opener.add_handler(request.ProxyHandler({} if is_loopback(self._url) else None))
        opener.add_handler(request.HTTPHandler())
        opener.add_handler(request.HTTPSHandler())
        try:
            with opener.open(request.Request(self._url, body, self._headers), None, seconds) as got:
                if got.status != 200:
                    raise self._failure(f"answered with HTTP status {got.status}")
                return bytes(got.read(_LARGEST_REPLY))
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise self._failure(f"cannot be reached ({type(cause).__name__})") from None

    def _failure(self, problem: str) -> CannotEmbed:
        return CannotEmbed(
            f"The endpoint {self._shown} {problem}. Check it, and the settings under [semantic]."
        )


def _embeddings_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if is_web and "@" not in parts.netloc:
            path = parts.path.rstrip("/").removesuffix("/embeddings")
            return parts._replace(path=f"{path}/embeddings").geturl()
    raise CannotEmbed(
        "`endpoint` under [semantic] must be an address such as https://HOST/v1, with no user or "
        "password in it. Correct it and try again."
    )


Embedder = LocalModel | Endpoint
"""`embed` gives a row of unit length for each text. `seconds` shortens an endpoint's timeout."""
