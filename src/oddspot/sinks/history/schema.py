"""The history's tables. A released step never changes: a new version is a new step, so every older file opens."""

# "odsp", in the file's header. It tells a history from any other SQLite file.
APPLICATION_ID = 0x6F647370

VERSION_1 = (
    """CREATE TABLE about (
        history TEXT NOT NULL,          -- random, so that a record's id is unique beyond this file
        picture_bytes INTEGER NOT NULL  -- the size of all pictures
    )""",
    "INSERT INTO about VALUES (lower(hex(randomblob(8))), 0)",
    """CREATE TABLE records (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        time TEXT NOT NULL,           -- ISO 8601, with the station's zone
        at REAL NOT NULL,             -- the same, in seconds since 1970
        hour INTEGER NOT NULL,        -- the start of that hour on the station's clock, in seconds since 1970
        station TEXT NOT NULL,
        serial TEXT,
        path TEXT,
        sha256 TEXT,
        model TEXT,                   -- its name
        fingerprint TEXT,
        version TEXT NOT NULL,        -- oddspot's
        score REAL,
        threshold REAL,
        verdict TEXT NOT NULL,        -- the model's, which never changes
        final_verdict TEXT NOT NULL,  -- the last overruling's, or else the model's
        reason TEXT,
        error TEXT,
        details TEXT NOT NULL,        -- JSON: the rest of the result, such as regions, zones and defect_type
        cells TEXT NOT NULL           -- JSON: its row of results.csv
    )""",
    "CREATE INDEX by_hour ON records (hour, final_verdict, model, at)",
    "CREATE INDEX by_serial ON records (serial)",
    "CREATE INDEX by_verdict ON records (final_verdict)",
    """CREATE TABLE overrulings (
        id INTEGER PRIMARY KEY,
        record INTEGER NOT NULL REFERENCES records,
        time TEXT NOT NULL,
        verdict TEXT NOT NULL,
        who TEXT,
        why TEXT
    )""",
    "CREATE INDEX by_record ON overrulings (record)",
    """CREATE TABLE pictures (
        record INTEGER PRIMARY KEY REFERENCES records,
        picture BLOB NOT NULL,  -- JPEG
        heatmap BLOB NOT NULL   -- JPEG
    )""",
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        at REAL NOT NULL,
        station TEXT NOT NULL,
        kind TEXT NOT NULL,
        message TEXT NOT NULL
    )""",
    """CREATE TABLE bookmarks (  -- how far each source has been recorded, and each receiver has been told
        owner BLOB NOT NULL,
        name BLOB NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (owner, name)
    ) WITHOUT ROWID""",
)

# STEPS[n] takes a file from version n to version n + 1.
STEPS = [VERSION_1]
