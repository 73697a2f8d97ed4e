CREATE TABLE backlog (
    number BIGINT PRIMARY KEY,
    role TEXT NOT NULL,
    writer BIGINT NOT NULL,
    writes TEXT NOT NULL
);
