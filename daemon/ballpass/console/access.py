"""Who may use the console: the password, its sessions and the limit on guesses."""

import hashlib
import logging
import secrets
from collections import deque

log = logging.getLogger(__name__)

GUESS_WINDOW_S = 60
MAX_GUESSES_FROM_ONE_ADDRESS = 5
MAX_GUESSES = 30
MAX_SESSIONS = 100
SESSION_IDLE_S = 12 * 3600


class TooManyGuesses(Exception):
    """Even the right password is refused for now."""


class Access:
    """It is given the monotonic time."""

    def __init__(self, password: str) -> None:
        self._digest = hashlib.sha256(password.encode()).digest()
        self._failures: deque[tuple[float, str]] = deque()
        # By the time of last use, the longest unused first.
        self._sessions: dict[str, float] = {}

    def accepts(self, password: bytes, address: str, now: float) -> bool:
        while self._failures and self._failures[0][0] <= now - GUESS_WINDOW_S:
            self._failures.popleft()
        own = sum(address == other for _, other in self._failures)
        if own >= MAX_GUESSES_FROM_ONE_ADDRESS or len(self._failures) >= MAX_GUESSES:
            raise TooManyGuesses
        if secrets.compare_digest(hashlib.sha256(password).digest(), self._digest):
            return True
        self._failures.append((now, address))
        log.warning("console: a wrong password from %s", address)
        return False

    def open_session(self, now: float) -> str:
        if len(self._sessions) >= MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        token = secrets.token_urlsafe()
        self._sessions[token] = now
        return token

    def knows(self, token: str, now: float) -> bool:
        used_at = self._sessions.pop(token, None)
        if used_at is None or now - used_at > SESSION_IDLE_S:
            return False
        self._sessions[token] = now
        return True

    def close_session(self, token: str) -> None:
        self._sessions.pop(token, None)
