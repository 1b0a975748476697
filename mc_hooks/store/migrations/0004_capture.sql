-- Earlier releases missed messages that were typed during a turn. The next read of each Claude Code
-- transcript starts at its beginning, and stores only what is new.
UPDATE transcripts SET offset = 0, resume = 0 WHERE digest != '';

-- The windows whose user messages were searched for habits.
CREATE TABLE habit_windows (window TEXT PRIMARY KEY) WITHOUT ROWID;

-- How many characters of a project's extraction have been used to justify such searches.
CREATE TABLE habit_spending (project TEXT PRIMARY KEY, chars INTEGER NOT NULL) WITHOUT ROWID;
