-- What was said in a period, without reading the quotes.
CREATE INDEX evidence_by_time ON evidence (ts, memory, speaker, extractor);
