-- Users, what they own, and the turns that they take in the queue. All that was stored before
-- belongs to the admin.

-- Triggers keep the counts.
CREATE TABLE users (
    seq INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    bytes INTEGER NOT NULL DEFAULT 0, -- the sum of its objects' `weight`
    queued INTEGER NOT NULL DEFAULT 0,
    running INTEGER NOT NULL DEFAULT 0,
    turn INTEGER NOT NULL DEFAULT 0 -- highest for the user whose job started last
) STRICT;
INSERT INTO users (name) VALUES ('admin');

-- A revoked token keeps its row, so that the first one is never made again.
ALTER TABLE tokens ADD COLUMN id TEXT AS ('tok_' || substr(sha256, 1, 12));
ALTER TABLE tokens ADD COLUMN user TEXT NOT NULL DEFAULT 'admin';
ALTER TABLE tokens ADD COLUMN admin INTEGER NOT NULL DEFAULT 1;
ALTER TABLE tokens ADD COLUMN first INTEGER NOT NULL DEFAULT 1; -- the one in admin.token
ALTER TABLE tokens ADD COLUMN revoked_at TEXT;
CREATE UNIQUE INDEX tokens_by_id ON tokens (id);

-- What each Idempotency-Key has made.
CREATE TABLE retries (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL, -- of the request
    object TEXT NOT NULL,
    created_s INTEGER NOT NULL DEFAULT (unixepoch()),
    PRIMARY KEY (owner, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX retries_by_age ON retries (created_s);

-- An object's `weight` is what it counts towards its owner's quota: its file, and its event file
-- at 8 bytes an event.

UPDATE recordings SET document =
    json_set(document, '$.owner', 'admin', '$.shared', json('false'));
ALTER TABLE recordings ADD COLUMN owner TEXT AS (document ->> 'owner');
ALTER TABLE recordings ADD COLUMN shared INTEGER AS (document ->> 'shared');
ALTER TABLE recordings ADD COLUMN weight INTEGER
    AS ((document ->> 'bytes') + 8 * (document ->> 'events'));
CREATE INDEX recordings_by_owner ON recordings (owner);
CREATE INDEX recordings_shared ON recordings (shared) WHERE shared = 1;
UPDATE users SET bytes = bytes + (SELECT coalesce(sum(weight), 0) FROM recordings);
CREATE TRIGGER charge_recording AFTER INSERT ON recordings BEGIN
    UPDATE users SET bytes = bytes + new.weight WHERE name = new.owner;
END;
CREATE TRIGGER refund_recording AFTER DELETE ON recordings BEGIN
    UPDATE users SET bytes = bytes - old.weight WHERE name = old.owner;
END;

UPDATE datasets SET document =
    json_set(document, '$.owner', 'admin', '$.shared', json('false'));
ALTER TABLE datasets ADD COLUMN owner TEXT AS (document ->> 'owner');
ALTER TABLE datasets ADD COLUMN shared INTEGER AS (document ->> 'shared');
ALTER TABLE datasets ADD COLUMN weight INTEGER
    AS ((document ->> 'bytes') + 8 * (document ->> 'events'));
CREATE INDEX datasets_by_owner ON datasets (owner);
CREATE INDEX datasets_shared ON datasets (shared) WHERE shared = 1;
UPDATE users SET bytes = bytes + (SELECT coalesce(sum(weight), 0) FROM datasets);
CREATE TRIGGER charge_dataset AFTER INSERT ON datasets BEGIN
    UPDATE users SET bytes = bytes + new.weight WHERE name = new.owner;
END;
CREATE TRIGGER refund_dataset AFTER DELETE ON datasets BEGIN
    UPDATE users SET bytes = bytes - old.weight WHERE name = old.owner;
END;

UPDATE models SET document =
    json_set(document, '$.owner', 'admin', '$.shared', document -> 'builtin');
ALTER TABLE models ADD COLUMN owner TEXT AS (document ->> 'owner');
ALTER TABLE models ADD COLUMN shared INTEGER AS (document ->> 'shared');
ALTER TABLE models ADD COLUMN weight INTEGER
    AS (iif(document ->> 'builtin', 0, document ->> 'bytes'));
CREATE INDEX models_by_owner ON models (owner);
CREATE INDEX models_shared ON models (shared) WHERE shared = 1;
UPDATE users SET bytes = bytes + (SELECT coalesce(sum(weight), 0) FROM models);
CREATE TRIGGER charge_model AFTER INSERT ON models BEGIN
    UPDATE users SET bytes = bytes + new.weight WHERE name = new.owner;
END;
CREATE TRIGGER refund_model AFTER DELETE ON models BEGIN
    UPDATE users SET bytes = bytes - old.weight WHERE name = old.owner;
END;

UPDATE artifacts SET document =
    json_set(document, '$.owner', 'admin', '$.shared', json('false'), '$.expires_at', NULL);
ALTER TABLE artifacts ADD COLUMN owner TEXT AS (document ->> 'owner');
ALTER TABLE artifacts ADD COLUMN shared INTEGER AS (document ->> 'shared');
ALTER TABLE artifacts ADD COLUMN weight INTEGER
    AS (document ->> 'bytes');
CREATE INDEX artifacts_by_owner ON artifacts (owner);
CREATE INDEX artifacts_shared ON artifacts (shared) WHERE shared = 1;
UPDATE users SET bytes = bytes + (SELECT coalesce(sum(weight), 0) FROM artifacts);
CREATE TRIGGER charge_artifact AFTER INSERT ON artifacts BEGIN
    UPDATE users SET bytes = bytes + new.weight WHERE name = new.owner;
END;
CREATE TRIGGER refund_artifact AFTER DELETE ON artifacts BEGIN
    UPDATE users SET bytes = bytes - old.weight WHERE name = old.owner;
END;
ALTER TABLE artifacts ADD COLUMN expires_at TEXT AS (document ->> 'expires_at');
CREATE INDEX artifacts_by_expiry ON artifacts (expires_at) WHERE expires_at IS NOT NULL;

ALTER TABLE jobs ADD COLUMN owner TEXT NOT NULL DEFAULT 'admin';
ALTER TABLE jobs ADD COLUMN shared INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_owner ON jobs (owner);
CREATE INDEX jobs_shared ON jobs (shared) WHERE shared = 1;
CREATE INDEX jobs_in_line ON jobs (status, owner);
DROP INDEX jobs_by_length;
CREATE INDEX jobs_by_length ON jobs (owner, short) WHERE status = 'queued';
CREATE INDEX jobs_by_spec
    ON jobs (owner, substr(coalesce(recordings, ''), 1, 128), substr(spec, 1, 512));

-- Only a spec with a long list of recordings or times counts.
ALTER TABLE jobs ADD COLUMN weight INTEGER
    AS (max(length(spec) + coalesce(length(recordings), 0) - 4096, 0));
UPDATE users SET bytes = bytes + (SELECT coalesce(sum(weight), 0) FROM jobs);
CREATE TRIGGER refund_job AFTER DELETE ON jobs BEGIN
    UPDATE users SET bytes = bytes - old.weight WHERE name = old.owner;
END;

UPDATE users SET (queued, running) =
    (SELECT total(status = 'queued'), total(status = 'running') FROM jobs);
CREATE TRIGGER count_new_job AFTER INSERT ON jobs BEGIN
    UPDATE users SET queued = queued + 1, bytes = bytes + new.weight WHERE name = new.owner;
END;
CREATE TRIGGER count_changed_job AFTER UPDATE OF status ON jobs BEGIN
    UPDATE users SET
        queued = queued + (new.status = 'queued') - (old.status = 'queued'),
        running = running + (new.status = 'running') - (old.status = 'running'),
        turn = iif(new.status = 'running', (SELECT max(turn) + 1 FROM users), turn)
    WHERE name = new.owner;
END;

-- A job's artifacts are shared with it.
CREATE TRIGGER share_artifacts AFTER UPDATE OF shared ON jobs WHEN new.shared <> old.shared BEGIN
    UPDATE artifacts
    SET document = json_set(document, '$.shared', json(iif(new.shared, 'true', 'false')))
    WHERE job = new.id;
END;
CREATE TRIGGER share_new_artifact AFTER INSERT ON artifacts
WHEN (SELECT shared FROM jobs WHERE id = new.job) BEGIN
    UPDATE artifacts SET document = json_set(document, '$.shared', json('true')) WHERE id = new.id;
END;
