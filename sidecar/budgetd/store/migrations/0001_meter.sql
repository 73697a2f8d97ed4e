CREATE TABLE heads (
    role TEXT PRIMARY KEY,
    issuer TEXT NOT NULL,
    unit TEXT NOT NULL,
    decimals BIGINT NOT NULL,
    epoch_id TEXT NOT NULL,
    epoch_start BIGINT NOT NULL,
    version BIGINT NOT NULL,
    time_ms BIGINT NOT NULL,
    last_entry BIGINT NOT NULL,
    restored BIGINT NOT NULL,
    moved_to TEXT NOT NULL
);

CREATE TABLE signing_keys (
    kid TEXT PRIMARY KEY,
    seed TEXT NOT NULL,
    signs_from BIGINT NOT NULL,
    retires_at BIGINT
);

CREATE TABLE grants (
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    jkt TEXT NOT NULL,
    scope TEXT NOT NULL,
    account TEXT NOT NULL,
    tenant TEXT NOT NULL,
    mission TEXT NOT NULL,
    iat BIGINT NOT NULL,
    exp BIGINT NOT NULL,
    granted BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    held BIGINT NOT NULL,
    revoked_ms BIGINT,
    last_entry BIGINT,
    PRIMARY KEY (iss, jti),
    CHECK (spent >= 0 AND held >= 0 AND spent + held <= granted)
);
CREATE INDEX grants_by_exp ON grants (exp);

CREATE TABLE holds (
    id TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    due_ms BIGINT NOT NULL,
    started_ms BIGINT NOT NULL,
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    fingerprint BIGINT NOT NULL,
    lease_ms BIGINT NOT NULL,
    first_reserved BIGINT NOT NULL,
    reserved BIGINT NOT NULL,
    remaining BIGINT NOT NULL,
    charged BIGINT NOT NULL,
    overrun BIGINT NOT NULL,
    reference TEXT NOT NULL,
    trace TEXT NOT NULL,
    owner BIGINT NOT NULL,
    worked BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX holds_by_due ON holds (state, due_ms);

CREATE TABLE journal (
    seq BIGINT PRIMARY KEY,
    at_ms BIGINT NOT NULL,
    day BIGINT NOT NULL,
    kind TEXT NOT NULL,
    amount BIGINT NOT NULL,
    overrun BIGINT NOT NULL,
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    previous BIGINT,
    hold_id TEXT NOT NULL,
    reference TEXT NOT NULL,
    trace TEXT NOT NULL,
    note TEXT NOT NULL
);

CREATE TABLE counters (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    ps TEXT NOT NULL,
    iss TEXT NOT NULL,
    day BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (kind, name, ps, iss, day)
);

CREATE TABLE revocations (
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    at_ms BIGINT NOT NULL,
    PRIMARY KEY (iss, jti)
);
CREATE INDEX revocations_by_time ON revocations (at_ms);

CREATE TABLE bindings (
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    account TEXT NOT NULL,
    bound BIGINT NOT NULL,
    PRIMARY KEY (ps, sub, account)
);
