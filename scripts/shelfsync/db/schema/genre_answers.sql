-- The language model's answer for each work, so that no work is paid for twice.
CREATE TABLE genre_answers (
    work TEXT PRIMARY KEY, -- the ISBN, else title|author
    collections TEXT NOT NULL, -- a JSON list of choices; [] is NO_MATCH
    model TEXT NOT NULL, -- as the server named it
    question TEXT NOT NULL, -- a hash of the prompt, the choices and the configured model
    answered TEXT NOT NULL,
    ask_again INTEGER NOT NULL DEFAULT 0 -- the answer stays in use until a new one replaces it
) WITHOUT ROWID;

-- Works that got no usable answer even when asked alone.
CREATE TABLE genre_failures (
    work TEXT PRIMARY KEY,
    question TEXT NOT NULL, -- the count restarts when this changes
    runs INTEGER NOT NULL,
    reason TEXT NOT NULL
) WITHOUT ROWID;
