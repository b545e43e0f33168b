-- All times are UTC.

-- One row for each run of a script, and one for each run of a pipeline (script is then NULL).
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    pipeline TEXT,
    script TEXT,
    started TEXT NOT NULL,
    finished TEXT, -- NULL while running, or after a kill
    exit_code INTEGER
);
CREATE INDEX runs_of_pipelines ON runs (pipeline, id) WHERE script IS NULL;

CREATE TABLE log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    level TEXT NOT NULL, -- info, warning or error
    run INTEGER,
    script TEXT,
    sku TEXT,
    message TEXT NOT NULL
);
CREATE INDEX log_by_run ON log (run);
CREATE INDEX log_by_sku ON log (sku) WHERE sku IS NOT NULL;
CREATE INDEX log_of_errors ON log (id) WHERE level = 'error';

-- Errors that persist, and when each was last printed for cron to mail.
CREATE TABLE alerts (
    source TEXT NOT NULL,
    alert_key TEXT NOT NULL,
    message TEXT NOT NULL,
    mailed_at TEXT NOT NULL,
    PRIMARY KEY (source, alert_key)
) WITHOUT ROWID;

-- JSON values by key, such as the shop's identity.
CREATE TABLE meta (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;
