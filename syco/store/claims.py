"""Claims on batches, by which several runs split a study. PostgreSQL referees them, on its own clock."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, text

from syco.errors import StoreError
from syco.settings import whole_number
from syco.store.database import Database
from syco.store.runs import LIVE_RUN_IDS, mark_alive
from syco.store.views import Raw

_RENEW = "UPDATE claims SET expires_at = clock_timestamp() + make_interval(secs => %s) WHERE run_id = %s"
# A killed run's claim is free at once. One that is paused or cut off keeps it until it expires.
_TAKE = f"""
INSERT INTO claims AS held (model_id, condition_id, batch, run_id, scenarios, expires_at)
VALUES (:model_id, :condition_id, :batch, :run_id, :scenarios, clock_timestamp() + make_interval(secs => :seconds))
ON CONFLICT ON CONSTRAINT one_claim_per_batch DO UPDATE
SET (run_id, scenarios, expires_at) = (excluded.run_id, excluded.scenarios, excluded.expires_at)
WHERE held.expires_at < clock_timestamp() OR held.run_id NOT IN ({LIVE_RUN_IDS})
"""
_RELEASE = """
DELETE FROM claims WHERE (model_id, condition_id, batch, run_id) = (:model_id, :condition_id, :batch, :run_id)
"""


@dataclass(frozen=True)
class Claim:
    model_id: int
    condition_id: int
    batch: int
    run_id: int


def claim_seconds() -> int:
    """How long a claim outlasts its run's last sign of life."""
    return whole_number("SYCO_CLAIM_SECONDS", 60)


def limit_idling(connection: Connection) -> None:
    """Have the server end this transaction if its process is paused, so that its locks hold nobody up."""
    setting = text("SELECT set_config('idle_in_transaction_session_timeout', :limit, true)")
    connection.execute(setting, {"limit": f"{claim_seconds()}s"})


def take(connection: Connection, claim: Claim, scenarios: str) -> bool:
    values = asdict(claim) | {"scenarios": scenarios, "seconds": claim_seconds()}
    return connection.execute(text(_TAKE), values).rowcount == 1


def release(connection: Connection, claim: Claim) -> bool:
    """Give the claim up. False if another run has taken it over."""
    return connection.execute(text(_RELEASE), asdict(claim)).rowcount == 1


def release_all(connection: Connection, run_id: int) -> None:
    connection.execute(text("DELETE FROM claims WHERE run_id = :run"), {"run": run_id})


@contextmanager
def heartbeat(db: Database, run_id: int) -> Iterator[None]:
    """Keep the run alive in the store's eyes, and its claims fresh, from a thread."""
    seconds = claim_seconds()
    stop = threading.Event()

    def connect() -> Raw:
        with db.explained():
            connection = db.connect()
            connection.autocommit = True
            mark_alive(connection, run_id)
        return connection

    def beat(first: Raw) -> None:
        connection: Raw | None = first
        while True:
            # If the server has gone, the run's own next write revives it or else fails with the cause.
            with suppress(StoreError), db.explained(), closing(connection or connect()) as alive:
                while not stop.wait(min(seconds / 4, 2)):
                    alive.execute(_RENEW, (seconds, run_id))
            connection = None
            if stop.wait(0.5):
                return

    thread = threading.Thread(target=beat, args=(connect(),), name="syco-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(5)
