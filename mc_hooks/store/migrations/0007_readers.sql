-- What a reader needs in order to go on from `resume`, as JSON. It holds no message text.
ALTER TABLE transcripts ADD COLUMN state TEXT NOT NULL DEFAULT '{}';

-- Files that gave nothing are read again: there may be a reader for them now.
UPDATE transcripts SET mtime = 0, digest = '' WHERE path NOT IN (SELECT path FROM capsule_files);
