"""Any server with OpenAI's chat completions. Importing this needs the openai client."""

import base64
import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from weakref import WeakKeyDictionary

import openai

from trigpoint.core.models import Frame, Reply, Request, RequestError
from trigpoint.core.problems import refusal, wrong_call
from trigpoint.running.backends.chat import (
    FRAME_SIZE,
    OPENROUTER,
    REFUSED_PARAMETER,
    REQUIRED_PARAMETERS,
    Part,
    around,
    interleaved,
    is_video,
)
from trigpoint.running.backends.openai.responses import complaint_in, failure_of, read_completion
from trigpoint.runtime.secrets import recordable, scrubbed, secrets_in

DEFAULT_TIMEOUT = 300.0
LONGEST_REPLY_BYTES = 50 * 10**6

_SHORTEST_KEY_IN_PATH = 16
_OURS = ("model", "messages", "stream", "n", "temperature", "max_tokens", "max_completion_tokens")
_UNSUPPORTED = re.compile(r"unsupported|not support|deprecated", re.IGNORECASE)
_NO_PROVIDER = "can handle the requested parameters"
_OUT_OF_TOKENS = re.compile(r"could not finish the message because max_tokens|max_tokens_exceeded", re.IGNORECASE)


class _Complaint(Exception):
    """A server's error as it came, secrets and all."""

    def __init__(self, status: int, body: object, headers: Mapping[str, str]) -> None:
        self.status, self.body, self.headers = status, body, headers


class OpenAiModel:
    """A model behind a server."""

    concurrency, caches_prefixes, prepares_requests = 8, True, True

    def __init__(
        self, name: str, base_url: str | None, timeout: float | None, extra: Mapping[str, Any], as_video: bool = False
    ) -> None:
        if taken := [field for field in _OURS if field in extra]:
            raise wrong_call(f"--model-args cannot set {taken[0]}", "Use --max-tokens and --temperature for decoding.")
        self._name, self._extra, self._timeout = name, extra, timeout or DEFAULT_TIMEOUT
        self._client, self._secrets = _connect(base_url or os.environ.get("OPENAI_BASE_URL") or None, self._timeout)
        self._secrets += secrets_in(extra)
        # Loads the client's resources now, and not on many threads at once.
        self._create = self._client.chat.completions.with_streaming_response.create
        self._as_video = as_video
        self._videos: WeakKeyDictionary[Frame, str] = WeakKeyDictionary()
        self._urls: WeakKeyDictionary[Frame, str] = WeakKeyDictionary()
        # Every server takes these but OpenAI's reasoning models, which say so. Some ignore max_completion_tokens.
        self._refused: set[str] = set()
        self._reached = self._has_answered = False
        self._is_openrouter = f".{self._client.base_url.host}".endswith(f".{OPENROUTER}")

    def prepare(self, request: Request) -> None:
        """Encode a scene's frames, once for all its requests."""
        self._content(request)

    def _content(self, request: Request) -> list[Part]:
        if not (self._as_video and is_video(frames := request.frames)):
            return interleaved(request, self._image)
        if frames[0] not in self._videos:
            self._videos[frames[0]] = "data:video/mp4;base64," + base64.b64encode(_video_of(frames)).decode()
        return around(request, {"type": "video_url", "video_url": {"url": self._videos[frames[0]]}})

    def _image(self, frame: Frame) -> dict[str, Any]:
        if frame not in self._urls:
            self._urls[frame] = "data:image/jpeg;base64," + base64.b64encode(frame.jpeg).decode()
        return {"type": "image_url", "image_url": {"url": self._urls[frame]}}

    def generate(self, request: Request) -> Reply:
        while True:
            body = self._body(request)
            try:
                reply = self._read(self._post(body), body, request)
            except _Complaint as complaint:
                reply = self._meet(complaint, body)
            if reply is not None:
                return reply

    def _body(self, request: Request) -> dict[str, Any]:
        system = [{"role": "system", "content": request.system}] if request.system else []
        messages = [*system, {"role": "user", "content": self._content(request)}]
        seed = {} if request.seed is None else {"seed": request.seed}
        body: dict[str, Any] = {**request.server_fields, **seed, "messages": messages, **self._extra}
        if "max_completion_tokens" not in body:
            body["max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"] = request.max_tokens
        if request.temperature is not None and "temperature" not in self._refused:
            body["temperature"] = request.temperature
        if self._is_openrouter and isinstance(routing := body.get("provider") or {}, dict):
            # Otherwise it drops what a provider lacks, without a word.
            body["provider"] = {REQUIRED_PARAMETERS: True, **routing}
        return body

    def _meet(self, complaint: "_Complaint", body: Mapping[str, Any]) -> Reply | None:
        """Raise what a complaint means, or return None if the request can now be sent in a form that may pass."""
        status, said = complaint.status, scrubbed(complaint_in(complaint.body), self._secrets)
        if status == 400 and _OUT_OF_TOKENS.search(said):
            return Reply(None, cut_off=True)
        refused = {name for name in ("max_tokens", "temperature") if name in body and name in said}
        if status == 400 and refused and _UNSUPPORTED.search(said):
            self._refused |= refused
        elif _NO_PROVIDER in said and "temperature" in body:
            self._refused.add("temperature")
        elif _NO_PROVIDER in said:
            fix = "Take out of --model-args what the model does not support, or allow more providers."
            raise refusal(
                "no-model", "", f"no provider takes all of the request (HTTP {status}: {said})", fix
            ) from None
        else:
            headers, answered = complaint.headers, self._has_answered
            raise failure_of(status, said, headers, has_answered=answered, body=complaint.body) from None
        return None

    def _post(self, body: Mapping[str, Any]) -> bytes:
        """The client's own time-out starts again with each byte, so a server that trickles needs a deadline."""
        deadline, content = time.monotonic() + self._timeout, bytearray()
        try:
            # As extra_body, the frames skip the client's slow walk over typed parameters.
            with self._create(model=self._name, messages=[], extra_body=body) as response:
                self._reached = True
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if len(content) > LONGEST_REPLY_BYTES:
                        raise ValueError("the reply does not end")
        except openai.APIStatusError as error:
            self._reached = True
            raise _Complaint(error.status_code, error.body, error.response.headers) from None
        except (openai.APITimeoutError, TimeoutError):
            raise RequestError(f"no reply within {self._timeout:g} s (--timeout)") from None
        except Exception as error:  # noqa: BLE001  (once the reply has begun, the HTTP library's own errors come through)
            cause = error.__cause__ or error
            said = scrubbed(f"{type(cause).__name__}: {cause}", self._secrets)
            if not self._reached and type(cause).__name__ == "ConnectError":
                fix = "Start the server, or check --base-url."
                raise refusal("no-server", self._client.base_url.host, f"cannot connect ({said})", fix) from None
            raise RequestError(said) from None
        return bytes(content)

    def _read(self, content: bytes, body: Mapping[str, Any], request: Request) -> Reply | None:
        """Return the reply, or None if the request must be sent again."""
        try:
            completion = json.loads(content)
            choice = (completion.get("choices") or [{}])[0]
            # OpenRouter reports a provider's failure under status 200.
            if error := completion.get("error") or choice.get("error"):
                code = str(error.get("code")) if isinstance(error, dict) else ""
                raise _Complaint(int(code) if code.isdecimal() else 500, error, {})
            reply = read_completion(completion)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            said = scrubbed(content[:2000].decode(errors="replace"), self._secrets)
            raise RequestError(f"the reply is no whole chat completion: {said}") from None
        self._has_answered = True
        # Behind a proxy, only its replies show that this is OpenRouter.
        if "provider" in completion and ("native_finish_reason" in choice or str(completion.get("id"))[:4] == "gen-"):
            self._is_openrouter = True
        named = {"served_model": completion.get("model") or self._name}
        details = {**reply.details, "endpoint": self._client.base_url.host}
        if request.frames:
            details[FRAME_SIZE] = "{1}x{0}".format(*request.frames[0].pixels.shape)
        if self._is_openrouter and isinstance(routing := body.get("provider") or {}, dict):
            if REQUIRED_PARAMETERS not in routing:
                return None
            details[REQUIRED_PARAMETERS] = json.dumps(bool(routing[REQUIRED_PARAMETERS]))
            named["provider"] = completion.get("provider")
        details |= {name: scrubbed(recordable(str(value)), self._secrets) for name, value in named.items() if value}
        if request.temperature is not None and "temperature" not in body:
            details[REFUSED_PARAMETER] = "temperature"
        return replace(reply, details=details, failure=reply.failure and scrubbed(reply.failure, self._secrets))


def _video_of(frames: Sequence[Frame]) -> bytes:
    """An MP4 file at the frames' mean rate, since servers work out a frame's time from its number."""
    from trigpoint.formats.video import Scaler, write_video

    height, width = (max(side - side % 2, 2) for side in frames[0].pixels.shape[:2])
    seconds = max((frames[-1].seconds or 0) - (frames[0].seconds or 0), 0.001)
    rate, scaler = Fraction((len(frames) - 1) / seconds).limit_denominator(1000), Scaler((width, height))
    with TemporaryDirectory(prefix="trigpoint-") as folder:
        with write_video(path := Path(folder, "frames.mp4"), (width, height), rate) as writer:
            for number, frame in enumerate(frames):
                writer.add(scaler.picture(frame.pixels), float(number / rate))
        return path.read_bytes()


def _connect(base_url: str | None, timeout: float) -> tuple[openai.OpenAI, list[str]]:
    """A client whose own address holds no credentials, and all that must not be shown."""
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key or base_url):
        raise refusal("bad-key", "", "there is no key", "Set OPENAI_API_KEY, or give --base-url your own server.")
    if not (key.isascii() and key.isprintable()):
        raise refusal("bad-key", "", "OPENAI_API_KEY holds a character that no key has", "Copy the key again.")
    secrets, headers, query = [key], {}, {}
    if base_url:
        try:
            url = urlsplit(base_url)
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError
        except ValueError:
            raise wrong_call("--base-url is no web address", "Give one such as http://localhost:8000/v1.") from None
        if url.username or url.password:
            login = [unquote(url.username or ""), unquote(url.password or "")]
            basic = base64.b64encode(":".join(login).encode()).decode()
            headers, secrets = {"Authorization": f"Basic {basic}"}, [key, basic, login[1] or login[0]]
        query = dict(parse_qsl(url.query))
        # Some gateways take their key as part of the path.
        secrets += [*query.values(), *(part for part in url.path.split("/") if len(part) >= _SHORTEST_KEY_IN_PATH)]
        base_url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.removesuffix('/chat/completions')}"
    client = openai.OpenAI(
        api_key=key or "unused",
        base_url=base_url,
        timeout=timeout,
        max_retries=0,
        default_headers=headers,
        default_query=query,
    )
    # A placeholder such as "x" is no secret, and hiding it would garble every message.
    return client, [secret for secret in secrets if len(secret) > 3]
