"""The store's tables. A change is a new entry in STEPS, which old stores take when opened."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"gact", "big")
STEPS = (
    """
    CREATE TABLE alarms (
        id TEXT PRIMARY KEY,
        camera TEXT NOT NULL,
        zone TEXT,
        activity TEXT NOT NULL,
        start TEXT NOT NULL,
        "end" TEXT,
        confidence REAL NOT NULL,
        time REAL NOT NULL,
        snapshot TEXT,
        clip TEXT,
        lead REAL,
        review TEXT,
        actual TEXT,
        seen TEXT,  -- when it was last known to go on: its end, should the process be killed
        exported INTEGER NOT NULL DEFAULT 0,
        bytes INTEGER NOT NULL DEFAULT 0  -- of its snapshot and clip
    );
    CREATE INDEX by_start ON alarms (start, id);
    CREATE INDEX by_camera ON alarms (camera, start, id);
    CREATE INDEX by_activity ON alarms (activity, start, id);
    CREATE INDEX by_review ON alarms (review, start, id);
    CREATE INDEX unended ON alarms (start) WHERE "end" IS NULL;
    CREATE TABLE outbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        message TEXT NOT NULL
    );
    CREATE INDEX by_channel ON outbox (channel, number);
    """,
)


def upgrade(database: sqlite3.Connection) -> None:
    """Raises ValueError for a database that this version must not touch."""
    owner, version, tables = (
        database.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "PRAGMA schema_version")
    )
    if tables and owner != APPLICATION_ID:
        raise ValueError("another program made it")
    if version > len(STEPS):
        raise ValueError("a newer groupact made it; upgrade this one")
    for number, step in enumerate(STEPS[version:], version + 1):
        database.executescript(
            f"BEGIN IMMEDIATE; {step} PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {number}; COMMIT;"
        )
