CREATE INDEX journal_epochs ON journal (seq, at_ms) WHERE kind = 'epoch';
