"""Who is calling, what they may do, and how often."""

import hmac
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from fastapi import HTTPException
from sqlalchemy import func, select
from starlette.concurrency import run_in_threadpool

from storecast.core.arrays import Ints
from storecast.core.labels import Labels
from storecast.workspace import schema
from storecast.workspace.overrides import members, subject
from storecast.workspace.store import Store
from storecast.workspace.tokens import digest_of

RIGHTS = {
    "viewer": {"read"},
    "uploader": {"upload"},
    "planner": {"read", "upload", "plan"},
    "admin": {"read", "upload", "plan", "admin"},
}
CALLS, FAILURES = 2000, 50  # a second: of a token, and of an address with no valid one
BURST = 10  # seconds' worth
FRESH_SECONDS = 0.05
MOST_BUCKETS = 100_000


@dataclass(frozen=True)
class Caller:
    id: int
    name: str
    role: str
    scope: Mapping[str, list[str]]

    def may(self, right: str, whole: bool = False) -> bool:
        """`whole` is for what concerns all series at once."""
        return right in RIGHTS[self.role] and not (whole and self.scope)

    def need(self, right: str, whole: bool = False) -> None:
        if not self.may(right):
            raise HTTPException(403, f"A token with the role {self.role} may not do this.")
        if not self.may(right, whole):
            raise self.outside()

    def outside(self) -> HTTPException:
        return HTTPException(403, f"This token is only for {subject(self.scope)}.")

    def rows(self, labels: Labels, wanted: Mapping[str, list[str]]) -> Ints:
        """Of those wanted, its own. Asking for another's is refused alike, whether that exists or not."""
        rows = members(labels, self.narrowed(wanted))
        if self.scope and not len(rows) and {*wanted} - {*self.scope}:
            raise self.outside()
        return rows

    def narrowed(self, wanted: Mapping[str, list[str]]) -> dict[str, list[str]]:
        if any({*wanted[name]} - {*values} for name, values in self.scope.items() if name in wanted):
            raise self.outside()
        return {**self.scope, **wanted}

    def owns(self, labels: Labels, marked: Mapping[str, list[str]]) -> bool:
        """Whether all series with these labels are its own."""
        if not self.scope:
            return True
        rows = members(labels, marked)
        return bool(len(rows) and np.isin(rows, members(labels, self.scope)).all())


@dataclass
class Rates:
    """A bucket of tokens for each caller."""

    rate: float
    buckets: dict[Any, tuple[float, float]] = field(default_factory=dict)

    def spend(self, who: Any) -> None:
        moment = time.monotonic()
        left, then = self.buckets.get(who, (np.inf, moment))
        if (left := min(left + (moment - then) * self.rate, BURST * self.rate)) < 1:
            raise HTTPException(429, f"That is over {self.rate:,.0f} calls a second.", {"Retry-After": "1"})
        if len(self.buckets) > MOST_BUCKETS:
            self.buckets.clear()
        self.buckets[who] = left - 1, moment


class Doorkeeper:
    def __init__(self, store: Store) -> None:
        self.store, self.calls, self.failures = store, Rates(CALLS), Rates(FAILURES)
        self.callers: dict[str, Caller] = {}
        self.stamp, self.checked = (), -np.inf

    async def caller(self, token: str | None, address: str) -> Caller | None:
        digest = digest_of(token) if token else None
        if digest and (digest not in self.callers or time.monotonic() > self.checked + FRESH_SECONDS):
            if digest not in self.callers:
                self.failures.spend(address)
            self.checked = time.monotonic()
            await run_in_threadpool(self.refresh)
        if found := self.callers.get(digest or ""):
            self.calls.spend(found.id)
        return found

    def refresh(self) -> None:
        """Tokens are also made and revoked from the command line."""
        table, database = schema.tokens, self.store.database
        if (stamp := tuple(database.one(select(func.count(), func.count(table.c.revoked_at))))) != self.stamp:
            valid = database.all(table.select().where(table.c.revoked_at.is_(None)))
            self.callers = {each.digest: Caller(each.id, each.name, each.role, each.scope) for each in valid}
            self.stamp = stamp


def form_secret(token: str) -> str:
    """What a form must send back. Another site can make a browser send the cookie, but cannot read it."""
    return hmac.new(token.encode(errors="replace"), b"forms", "sha256").hexdigest()
