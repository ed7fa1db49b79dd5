-- Resumable uploads. Each has the file files/uploads/ID, whose first `received` bytes are durable.
CREATE TABLE uploads (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    name TEXT,
    metadata TEXT, -- as the client sent it
    length INTEGER, -- NULL while it is deferred
    received INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    weight INTEGER AS (coalesce(length, received))
) STRICT;
CREATE INDEX uploads_by_owner ON uploads (owner);
CREATE INDEX uploads_by_expiry ON uploads (expires_at);

-- Deleted uploads whose files may still be there. No other file of that folder is ever removed.
CREATE TABLE released_uploads (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TRIGGER charge_upload AFTER INSERT ON uploads BEGIN
    UPDATE users SET bytes = bytes + new.weight WHERE name = new.owner;
END;
CREATE TRIGGER recharge_upload AFTER UPDATE ON uploads WHEN new.weight <> old.weight BEGIN
    UPDATE users SET bytes = bytes + new.weight - old.weight WHERE name = new.owner;
END;
CREATE TRIGGER release_upload AFTER DELETE ON uploads BEGIN
    UPDATE users SET bytes = bytes - old.weight WHERE name = old.owner;
    INSERT INTO released_uploads VALUES (old.id);
END;
