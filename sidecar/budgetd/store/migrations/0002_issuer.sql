CREATE TABLE ceilings (
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    resource TEXT NOT NULL,
    amount BIGINT NOT NULL,
    unit TEXT NOT NULL,
    decimals BIGINT NOT NULL,
    period TEXT NOT NULL,
    tallies TEXT NOT NULL,
    own_epoch TEXT NOT NULL,
    unsettled BIGINT NOT NULL,
    readings BIGINT NOT NULL,
    as_of BIGINT,
    resource_epoch TEXT NOT NULL,
    window_s BIGINT NOT NULL,
    reading_error TEXT NOT NULL,
    tries BIGINT NOT NULL,
    tried_ms BIGINT NOT NULL,
    due_ms BIGINT,
    PRIMARY KEY (sub, ps, resource)
);
CREATE INDEX ceilings_by_due ON ceilings (due_ms) WHERE due_ms IS NOT NULL;

CREATE TABLE allocations (
    id TEXT PRIMARY KEY,
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    resource TEXT NOT NULL,
    fingerprint BIGINT NOT NULL,
    created BIGINT NOT NULL,
    unit TEXT NOT NULL,
    decimals BIGINT NOT NULL,
    first_amount BIGINT NOT NULL,
    first_exp BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    exp BIGINT NOT NULL,
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    bound BIGINT NOT NULL,
    consumed BIGINT,
    consumed_at BIGINT NOT NULL,
    revocation TEXT NOT NULL,
    revoked_at BIGINT NOT NULL,
    poll_url TEXT NOT NULL,
    tries BIGINT NOT NULL,
    due_ms BIGINT,
    settled_at BIGINT,
    CHECK (amount >= 0 AND amount <= first_amount)
);
CREATE INDEX allocations_unsettled ON allocations (ps, sub, resource) WHERE settled_at IS NULL;
CREATE INDEX allocations_by_due ON allocations (due_ms) WHERE due_ms IS NOT NULL;
CREATE INDEX allocations_settled ON allocations (settled_at) WHERE settled_at IS NOT NULL;

CREATE TABLE readings (
    seq BIGINT PRIMARY KEY,
    at_ms BIGINT NOT NULL,
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    resource TEXT NOT NULL,
    proof TEXT NOT NULL
);
CREATE INDEX readings_by_person ON readings (sub, seq);
CREATE INDEX readings_by_time ON readings (at_ms);
