-- A train job's loss curve as the API shows it, written whenever the job stops running. A job from
-- before this table has its curve in its model.h5.
CREATE TABLE job_losses (
    job_seq INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    curve TEXT NOT NULL
) STRICT;
