-- A job's size, in seconds of one core. Of earlier jobs, only whether they are short is known.
ALTER TABLE jobs ADD COLUMN core_seconds INTEGER NOT NULL DEFAULT 0;
UPDATE jobs SET core_seconds = 1000000000 WHERE status IN ('queued', 'running') AND NOT short;

-- The lane that a job waits or runs in. Each start of the server sorts the queued jobs afresh.
ALTER TABLE jobs ADD COLUMN on_cluster INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jobs_in_lane ON jobs (status, owner, on_cluster) WHERE status = 'queued';
DROP INDEX jobs_by_length;
CREATE INDEX jobs_by_length ON jobs (owner, short, on_cluster) WHERE status = 'queued';

-- Users take turns in each lane by itself.
ALTER TABLE users ADD COLUMN cluster_turn INTEGER NOT NULL DEFAULT 0;
DROP TRIGGER count_changed_job;
CREATE TRIGGER count_changed_job AFTER UPDATE OF status ON jobs BEGIN
    UPDATE users SET
        queued = queued + (new.status = 'queued') - (old.status = 'queued'),
        running = running + (new.status = 'running') - (old.status = 'running'),
        turn = iif(new.status = 'running' AND NOT new.on_cluster,
                   (SELECT max(turn) + 1 FROM users), turn),
        cluster_turn = iif(new.status = 'running' AND new.on_cluster,
                           (SELECT max(cluster_turn) + 1 FROM users), cluster_turn)
    WHERE name = new.owner;
END;

-- JSON: where on the cluster the job is, as the API shows it.
ALTER TABLE jobs ADD COLUMN slurm TEXT;

-- What Slurm may hold of a job. A row is there from before the first sbatch until Slurm has nothing
-- left, and so may outlive the job's own.
CREATE TABLE batches (
    job TEXT PRIMARY KEY,
    scratch TEXT NOT NULL, -- the folder that holds the job's
    real_scratch TEXT NOT NULL, -- the same, past all links
    record TEXT NOT NULL -- JSON; see service/slurm/batch.h
) STRICT, WITHOUT ROWID;
