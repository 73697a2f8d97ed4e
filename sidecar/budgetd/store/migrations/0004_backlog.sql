CREATE TABLE backlog (
    number BIGINT PRIMARY KEY,
    role TEXT NOT NULL,
    mark BIGINT NOT NULL,
    writes TEXT NOT NULL
);
