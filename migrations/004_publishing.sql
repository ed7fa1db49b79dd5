-- The scratch folders whose files are on their way into the blob store. A database from before a
-- folder's row knows nothing of its blobs, and so has no say in whether they are orphans.
CREATE TABLE publishing (scratch TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
