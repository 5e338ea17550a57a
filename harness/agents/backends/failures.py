"""Why a request to a model failed, and how long to keep trying."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

MAX_TOKENS = 16_000  # of a reply, where the API needs a figure and none is declared
FEWEST_TOKENS = 1_000  # a window that leaves less for the reply counts as full
PATIENCE = 600.0  # seconds
PATIENCE_IF_NEVER_REACHED = 30.0  # then a wrong address is likelier than an outage
LONGEST_PAUSE = 30.0
MOST_RETRIES = 150  # reached only where the service itself asks for short pauses

# No status code means "too long", and each service has its own words for it.
_FULL_WINDOW = re.compile(
    r"(?:prompt|input) is too long|context[ _](?:length|window|size|limit)|maximum model length"
    r"|(?:input|prompt) token count.{0,40} exceeds|request[ _]too[ _]large",
    re.IGNORECASE,
)
# OpenAI's words for a request that is larger than a whole minute's allowance of tokens.
_OVER_ALLOWANCE = re.compile("request too large", re.IGNORECASE)
_POLICY_BLOCK = re.compile(
    r"\bcode\W{1,8}(?P<code>content_filter|invalid_prompt|\w+_policy(?:_violation)?)\b"
    r"|blocked by content filtering policy"
)
_REPLY_LIMIT = re.compile(r"max_(?:completion_|output_)?tokens|output tokens|(?:in|for) the (?:completion|output)")


class Failure(Exception):
    """A request got no whole reply. `status` is None if the service gave none, or failed in mid-stream."""

    def __init__(
        self, message: str, status: int | None = None, headers: Mapping[str, str] | None = None, *, reached: bool = True
    ) -> None:
        super().__init__(message)
        self.message, self.status, self.headers, self.reached = message, status, headers or {}, reached

    @property
    def window_is_full(self) -> bool:
        """Whether only a shorter history could succeed."""
        words = _OVER_ALLOWANCE if self.status == 429 else _FULL_WINDOW
        return self.status == 413 or bool(words.search(self.message))

    @property
    def policy(self) -> str | None:
        """The policy under which the service blocked the request or its reply. That is a refusal, not an outage."""
        found = _POLICY_BLOCK.search(self.message)
        return (found["code"] or "content_filter") if found else None

    @property
    def is_final(self) -> bool:
        """Whether the service's words rule out another try, whatever the status. A lack of credit is not waited out."""
        return self.window_is_full or bool(self.policy) or "insufficient_quota" in self.message

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed later."""
        if self.is_final or self.headers.get("x-should-retry") == "false":
            return False
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def retry_after(self) -> float | None:
        """The pause that the service asked for, in seconds."""
        seconds = 0.0
        with suppress(KeyError, ValueError):
            seconds = parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time()
        for header, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
            with suppress(KeyError, ValueError):
                seconds = float(self.headers[header]) * unit
        return seconds if seconds > 0 else None

    def shorter_reply(self, max_tokens: int | None) -> int | None:
        """Return half of `max_tokens`, if the service objects to that. vLLM counts it against the window."""
        half = (max_tokens or MAX_TOKENS) // 2
        objects = not self.may_pass and _REPLY_LIMIT.search(self.message)
        return half if objects and half >= FEWEST_TOKENS else None


class Outage:
    """The failures since the last whole reply."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self.retries = 0

    def next_pause(self, failure: Failure, ever_reached: bool) -> float | None:
        """Return the seconds to wait before the next try, or None if it is time to give up."""
        patience = PATIENCE if ever_reached else PATIENCE_IF_NEVER_REACHED
        if self.retries >= MOST_RETRIES or time.monotonic() - self.began >= patience:
            return None
        self.retries += 1
        return failure.retry_after or min(0.25 * 2.0**self.retries, LONGEST_PAUSE)
