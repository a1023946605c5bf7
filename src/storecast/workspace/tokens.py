"""Tokens for the service. Each is random and long, so a plain hash of it is safe to keep."""

import logging
from hashlib import sha256
from secrets import token_urlsafe

from storecast.api.options import TokenOptions, by_name
from storecast.core.errors import InputError, suggest
from storecast.workspace import schema
from storecast.workspace.database import now, record
from storecast.workspace.overrides import subject
from storecast.workspace.store import Store

PREFIX = "sc_"


def digest_of(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def create(store: Store, options: TokenOptions, by: str) -> str:
    scope, token, tokens = _scope(store, by_name(options.scope)), PREFIX + token_urlsafe(32), schema.tokens
    if scope and options.role == "admin":
        raise InputError("an admin can make any token, and so cannot have a scope.", "Make it a planner.")
    name = (options.name or "").strip() or f"{options.role} of {subject(scope)}"[:100].removesuffix(" of all series")
    values = {"name": name, "digest": digest_of(token), "role": options.role, "scope": scope, "at": now()}
    with store.database.transaction() as connection:
        number = connection.scalar(tokens.insert().values(values).returning(tokens.c.id))
        record(connection, by, f"Made token {number} for {name}: {options.role}, {subject(scope)}.")
    return token


def revoke(store: Store, number: int, by: str) -> str:
    tokens, change = schema.tokens, f"Revoked token {number}."
    ending = tokens.update().where(tokens.c.id == number, tokens.c.revoked_at.is_(None)).values(revoked_at=now())
    with store.database.transaction() as connection:
        if not 0 < number < 2**31 or not connection.execute(ending).rowcount:
            raise InputError(f"there is no token {number}.", "`storecast workspace status --table tokens` lists them.")
        record(connection, by, change)
    return change


def _scope(store: Store, given: dict[str, list[str]]) -> dict[str, list[str]]:
    """A value may be one that has no sales yet, as that of a station which is about to open."""
    if not given:
        return {}
    layout, scope = store.known_layout(), dict[str, list[str]]()
    labels = [*(key for key in layout.keys if key not in layout.parts), *layout.attributes]
    for name, texts in given.items():
        if (name := layout.named(name)) not in labels:
            raise InputError(f"{name} is not one of the keys or attributes.", suggest(name, labels))
        known = layout.values(name)
        values = [part.strip() for text in texts for part in ([text] if text in known else text.split(","))]
        if not all(value and "\0" not in value for value in values):
            raise InputError(f"the scope has no value for {name}.", "Write it as store=7, or store=7,8 for several.")
        scope[name] = [*scope.get(name, ()), *(layout.meant(name, value) for value in values)]
        for value in (value for value in scope[name] if value not in known):
            logging.getLogger("storecast").warning("no series has %s=%s yet", name, value)
    return scope
