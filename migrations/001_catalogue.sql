-- `seq` orders a table and is its lists' cursor. An object that never changes is kept as the JSON
-- `document` that the API shows. A `blob` is the name of a file in the blob store.

-- One row. The blob store holds the same id.
CREATE TABLE store (id TEXT NOT NULL) STRICT;

CREATE TABLE tokens (
    sha256 TEXT PRIMARY KEY,
    created_at TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE recordings (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE AS (document ->> 'id') STORED,
    name TEXT NOT NULL AS (document ->> 'name') STORED,
    sha256 TEXT NOT NULL AS (document ->> 'sha256') STORED,
    blob TEXT NOT NULL,
    events_blob TEXT NOT NULL,
    document TEXT NOT NULL
) STRICT;
CREATE INDEX recordings_by_name ON recordings (name);
CREATE INDEX recordings_by_sha256 ON recordings (sha256);
CREATE INDEX recordings_by_blob ON recordings (blob);
CREATE INDEX recordings_by_events_blob ON recordings (events_blob);

CREATE TABLE datasets (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE AS (document ->> 'id') STORED,
    name TEXT NOT NULL AS (document ->> 'name') STORED,
    sha256 TEXT NOT NULL AS (document ->> 'sha256') STORED,
    blob TEXT NOT NULL,
    events_blob TEXT NOT NULL,
    document TEXT NOT NULL
) STRICT;
CREATE INDEX datasets_by_name ON datasets (name);
CREATE INDEX datasets_by_sha256 ON datasets (sha256);
CREATE INDEX datasets_by_blob ON datasets (blob);
CREATE INDEX datasets_by_events_blob ON datasets (events_blob);

CREATE TABLE models (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE AS (document ->> 'id') STORED,
    name TEXT NOT NULL AS (document ->> 'name') STORED,
    sha256 TEXT NOT NULL AS (document ->> 'sha256') STORED,
    blob TEXT NOT NULL,
    document TEXT NOT NULL
) STRICT;
CREATE INDEX models_by_name ON models (name);
CREATE INDEX models_by_sha256 ON models (sha256);
CREATE INDEX models_by_blob ON models (blob);

CREATE TABLE jobs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    type TEXT NOT NULL,
    name TEXT,
    status TEXT NOT NULL DEFAULT 'queued'
        CHECK (status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    short INTEGER NOT NULL, -- whether it is expected to end within seconds
    crashes INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL,
    started_at TEXT,
    finished_at TEXT,
    -- JSON. `progress` is the last that a finished job reported.
    progress TEXT,
    error TEXT,
    result TEXT,
    spec TEXT NOT NULL,
    -- The spec's list of ids, which may be megabytes long. In `spec` it is empty.
    recordings TEXT
) STRICT;
CREATE INDEX jobs_by_type ON jobs (type);
CREATE INDEX jobs_by_status ON jobs (status);
CREATE INDEX jobs_by_length ON jobs (status, short) WHERE status = 'queued';
CREATE INDEX jobs_by_name ON jobs (name);

-- The objects that a job uses or made. A link outlives its object, so that finished jobs can still
-- be found by it.
CREATE TABLE job_links (
    kind TEXT NOT NULL,
    object TEXT NOT NULL,
    job_seq INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    PRIMARY KEY (kind, object, job_seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX job_links_by_job ON job_links (job_seq, kind);

CREATE TABLE artifacts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE AS (document ->> 'id') STORED,
    name TEXT NOT NULL AS (document ->> 'name') STORED,
    sha256 TEXT NOT NULL AS (document ->> 'sha256') STORED,
    job TEXT NOT NULL AS (document ->> 'job') STORED REFERENCES jobs (id) ON DELETE CASCADE,
    blob TEXT NOT NULL,
    document TEXT NOT NULL
) STRICT;
CREATE INDEX artifacts_by_name ON artifacts (name);
CREATE INDEX artifacts_by_sha256 ON artifacts (sha256);
CREATE INDEX artifacts_by_job ON artifacts (job);
CREATE INDEX artifacts_by_blob ON artifacts (blob);

CREATE VIEW used_blobs (blob) AS
    SELECT blob FROM recordings
    UNION ALL SELECT events_blob FROM recordings
    UNION ALL SELECT blob FROM datasets
    UNION ALL SELECT events_blob FROM datasets
    UNION ALL SELECT blob FROM models
    UNION ALL SELECT blob FROM artifacts;

-- Blobs that have lost a reference. The row is written with the deletion and goes after the file,
-- so a crash between the two leaks nothing.
CREATE TABLE released_blobs (seq INTEGER PRIMARY KEY AUTOINCREMENT, blob TEXT NOT NULL) STRICT;

CREATE TRIGGER release_recording AFTER DELETE ON recordings BEGIN
    INSERT INTO released_blobs (blob) VALUES (old.blob), (old.events_blob);
END;
CREATE TRIGGER release_dataset AFTER DELETE ON datasets BEGIN
    INSERT INTO released_blobs (blob) VALUES (old.blob), (old.events_blob);
END;
CREATE TRIGGER release_model AFTER DELETE ON models BEGIN
    INSERT INTO released_blobs (blob) VALUES (old.blob);
END;
CREATE TRIGGER release_artifact AFTER DELETE ON artifacts BEGIN
    INSERT INTO released_blobs (blob) VALUES (old.blob);
END;
