BEGIN TRANSACTION;
CREATE TABLE allocations (
    id TEXT PRIMARY KEY,
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    resource TEXT NOT NULL,
    fingerprint INTEGER NOT NULL,
    created INTEGER NOT NULL,
    unit TEXT NOT NULL,
    decimals INTEGER NOT NULL,
    first_amount INTEGER NOT NULL,
    first_exp INTEGER NOT NULL,
    amount INTEGER NOT NULL,
    exp INTEGER NOT NULL,
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    bound INTEGER NOT NULL,
    consumed INTEGER,
    consumed_at INTEGER NOT NULL,
    revocation TEXT NOT NULL,
    revoked_at INTEGER NOT NULL,
    poll_url TEXT NOT NULL,
    tries INTEGER NOT NULL,
    due_ms INTEGER,
    settled_at INTEGER,
    CHECK (amount >= 0 AND amount <= first_amount)
);
INSERT INTO "allocations" VALUES('31d92fd6-ea76-46b8-a5ef-4606c8ae3a3b','','alice','https://api.test',-5167677300211096241,1796126401,'USD',6,700,1796126461,700,1796126461,'https://ps.test','31d92fd6-ea76-46b8-a5ef-4606c8ae3a3b',0,NULL,0,'',0,'',0,NULL,1796126521);
INSERT INTO "allocations" VALUES('7f11ec00-ed08-4897-a82f-586ed6738d8b','','alice','https://api.test',-1380385409902493263,1796126401,'USD',6,800,1796129401,800,1796129401,'https://ps.test','7f11ec00-ed08-4897-a82f-586ed6738d8b',0,NULL,0,'recorded',1796126401,'',0,NULL,1796126521);
INSERT INTO "allocations" VALUES('1c2d2af0-6eab-48c3-9865-923636ab6283','','alice','https://api.test',-1141830069529803348,1796126401,'USD',6,1000,1796129401,1000,1796129401,'https://ps.test','1c2d2af0-6eab-48c3-9865-923636ab6283',0,NULL,0,'',0,'',0,NULL,NULL);
INSERT INTO "allocations" VALUES('975ceebd-1792-43e7-80a4-b866eb73fbbc','','zoë','https://api.test',-5959476158939127805,1796126401,'USD',6,300,1796129401,300,1796129401,'https://ps.test','975ceebd-1792-43e7-80a4-b866eb73fbbc',0,NULL,0,'',0,'',0,NULL,NULL);
CREATE TABLE bindings (
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    account TEXT NOT NULL,
    bound INTEGER NOT NULL,
    PRIMARY KEY (ps, sub, account)
);
INSERT INTO "bindings" VALUES('https://ps.test','bob','team',1);
CREATE TABLE ceilings (
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    resource TEXT NOT NULL,
    amount INTEGER NOT NULL,
    unit TEXT NOT NULL,
    decimals INTEGER NOT NULL,
    period TEXT NOT NULL,
    tallies TEXT NOT NULL,
    own_epoch TEXT NOT NULL,
    unsettled INTEGER NOT NULL,
    readings INTEGER NOT NULL,
    as_of INTEGER,
    resource_epoch TEXT NOT NULL,
    window_s INTEGER NOT NULL,
    reading_error TEXT NOT NULL,
    tries INTEGER NOT NULL,
    tried_ms INTEGER NOT NULL,
    due_ms INTEGER,
    PRIMARY KEY (sub, ps, resource)
);
INSERT INTO "ceilings" VALUES('','alice','https://api.test',5000,'USD',6,'all_time','{"all_time":{"start":0,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"day":{"start":1796083200,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"week":{"start":1795996800,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"month":{"start":1796083200,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"year":{"start":1767225600,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true}}','bfeeaf7e4916c1d6dc2b41a1a6766f56',1,2,1796126520,'37c053131050125788b9553b75dbc42d',60,'',0,1796126521407,1796129402000);
INSERT INTO "ceilings" VALUES('','zoë','https://api.test',900,'USD',6,'day','{"all_time":{"start":0,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"day":{"start":1796083200,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"week":{"start":1795996800,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"month":{"start":1796083200,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"year":{"start":1767225600,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true}}','bfeeaf7e4916c1d6dc2b41a1a6766f56',1,1,1796126400,'37c053131050125788b9553b75dbc42d',60,'',0,1796126401293,1796129402000);
CREATE TABLE counters (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    ps TEXT NOT NULL,
    iss TEXT NOT NULL,
    day INTEGER NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (kind, name, ps, iss, day)
);
INSERT INTO "counters" VALUES('total','','','',20788,605);
INSERT INTO "counters" VALUES('sub','alice','https://ps.test','https://ps.test',20788,305);
INSERT INTO "counters" VALUES('jkt','ZFQnDD_T5hOScjRQZEukWskn0V45ncXYEGenKvT8bPc','https://ps.test','https://ps.test',20788,120);
INSERT INTO "counters" VALUES('sub','zoë','https://ps.test','https://ps.test',20788,300);
INSERT INTO "counters" VALUES('jkt','I3L4fM9WLzhmC0fFXuEA9f2-77QRjXS0jbiVP-BsHzU','https://ps.test','https://ps.test',20788,300);
INSERT INTO "counters" VALUES('sub','bob','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('jkt','-vQ1dalJTK2Tv2-O5IqAonJtavs7-FyIgec8tynESSo','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('tenant','acme','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('jkt','c0rbAE14Z6HQDkZAmgauYR60EolDKqnCboHPKrOrwh0','https://ps.test','https://ps.test',20788,150);
INSERT INTO "counters" VALUES('jkt','eErRpcRgSXQjXXca4_PmPeQnF_-suKE2J8KQUTDUECo','https://ps.test','https://ps.test',20788,35);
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
    iat INTEGER NOT NULL,
    exp INTEGER NOT NULL,
    granted INTEGER NOT NULL,
    spent INTEGER NOT NULL,
    held INTEGER NOT NULL,
    revoked_ms INTEGER,
    last_entry INTEGER,
    PRIMARY KEY (iss, jti),
    CHECK (spent >= 0 AND held >= 0 AND spent + held <= granted)
);
INSERT INTO "grants" VALUES('https://ps.test','1c2d2af0-6eab-48c3-9865-923636ab6283','https://ps.test','alice','ZFQnDD_T5hOScjRQZEukWskn0V45ncXYEGenKvT8bPc','inference','','','',1796126401,1796129401,1000,120,250,NULL,2);
INSERT INTO "grants" VALUES('https://ps.test','975ceebd-1792-43e7-80a4-b866eb73fbbc','https://ps.test','zoë','I3L4fM9WLzhmC0fFXuEA9f2-77QRjXS0jbiVP-BsHzU','inference','','','',1796126401,1796129401,300,300,0,NULL,3);
INSERT INTO "grants" VALUES('https://ps.test','WolDeR9kfHnAqcONk0SuPg','https://ps.test','bob','-vQ1dalJTK2Tv2-O5IqAonJtavs7-FyIgec8tynESSo','inference','team','acme','',1796126401,1796130001,500,0,0,NULL,NULL);
INSERT INTO "grants" VALUES('https://ps.test','31d92fd6-ea76-46b8-a5ef-4606c8ae3a3b','https://ps.test','alice','c0rbAE14Z6HQDkZAmgauYR60EolDKqnCboHPKrOrwh0','inference','','','',1796126401,1796126461,700,150,0,NULL,4);
INSERT INTO "grants" VALUES('https://ps.test','7f11ec00-ed08-4897-a82f-586ed6738d8b','https://ps.test','alice','eErRpcRgSXQjXXca4_PmPeQnF_-suKE2J8KQUTDUECo','inference','','','',1796126401,1796129401,800,35,0,1796126401397,7);
CREATE TABLE heads (
    role TEXT PRIMARY KEY,
    issuer TEXT NOT NULL,
    unit TEXT NOT NULL,
    decimals INTEGER NOT NULL,
    epoch_id TEXT NOT NULL,
    epoch_start INTEGER NOT NULL,
    version INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    last_entry INTEGER NOT NULL,
    restored INTEGER NOT NULL,
    moved_to TEXT NOT NULL
);
INSERT INTO "heads" VALUES('meter','https://api.test','USD',6,'37c053131050125788b9553b75dbc42d',1796126401,17,1796126521417,7,0,'');
INSERT INTO "heads" VALUES('issuer','https://ps.test','',0,'bfeeaf7e4916c1d6dc2b41a1a6766f56',1796126401,12,1796126521407,3,0,'');
CREATE TABLE holds (
    id TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    due_ms INTEGER NOT NULL,
    started_ms INTEGER NOT NULL,
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    fingerprint INTEGER NOT NULL,
    lease_ms INTEGER NOT NULL,
    first_reserved INTEGER NOT NULL,
    reserved INTEGER NOT NULL,
    remaining INTEGER NOT NULL,
    charged INTEGER NOT NULL,
    overrun INTEGER NOT NULL,
    reference TEXT NOT NULL,
    trace TEXT NOT NULL,
    owner INTEGER NOT NULL,
    worked INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "holds" VALUES('committed','committed',1796212801349,1796126401307,'https://ps.test','1c2d2af0-6eab-48c3-9865-923636ab6283',-4368456136914325130,900000,300,300,880,120,0,'order committed','',1662552401,0);
INSERT INTO "holds" VALUES('overrun','committed',1796212801357,1796126401317,'https://ps.test','975ceebd-1792-43e7-80a4-b866eb73fbbc',-6289611094251540595,900000,200,200,0,300,150,'order overrun','',1662552401,0);
INSERT INTO "holds" VALUES('released','released',1796212801369,1796126401328,'https://ps.test','WolDeR9kfHnAqcONk0SuPg',-4203698911801722293,900000,100,100,500,0,0,'order released','',1662552401,0);
INSERT INTO "holds" VALUES('presumed','presumed',1796731201373,1796126401335,'https://ps.test','31d92fd6-ea76-46b8-a5ef-4606c8ae3a3b',7804559623799994173,900000,150,150,550,150,0,'order presumed','',1662552401,1);
INSERT INTO "holds" VALUES('corrected','committed',1796212801382,1796126401341,'https://ps.test','7f11ec00-ed08-4897-a82f-586ed6738d8b',-7757620533326343426,900000,400,400,765,35,0,'order corrected','',1662552401,1);
INSERT INTO "holds" VALUES('refused','refused',1796212801345,1796126401345,'https://ps.test','WolDeR9kfHnAqcONk0SuPg',7424772901415841778,0,0,0,400,0,0,'','',0,0);
INSERT INTO "holds" VALUES('open','open',1796127421417,1796126521417,'https://ps.test','1c2d2af0-6eab-48c3-9865-923636ab6283',7325204153596216135,900000,250,250,630,0,0,'','',1662552401,0);
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    day INTEGER NOT NULL,
    kind TEXT NOT NULL,
    amount INTEGER NOT NULL,
    overrun INTEGER NOT NULL,
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    previous INTEGER,
    hold_id TEXT NOT NULL,
    reference TEXT NOT NULL,
    trace TEXT NOT NULL,
    note TEXT NOT NULL
);
INSERT INTO "journal" VALUES(1,1796126401299,20788,'bind',0,0,'','',NULL,'','','','{"ps":"https://ps.test","sub":"bob","account":"team","by":"backend"}');
INSERT INTO "journal" VALUES(2,1796126401349,20788,'charge',120,0,'https://ps.test','1c2d2af0-6eab-48c3-9865-923636ab6283',NULL,'committed','order committed','','');
INSERT INTO "journal" VALUES(3,1796126401357,20788,'charge',300,150,'https://ps.test','975ceebd-1792-43e7-80a4-b866eb73fbbc',NULL,'overrun','order overrun','','');
INSERT INTO "journal" VALUES(4,1796126401373,20788,'presumed',150,0,'https://ps.test','31d92fd6-ea76-46b8-a5ef-4606c8ae3a3b',NULL,'presumed','order presumed','','cost unknown');
INSERT INTO "journal" VALUES(5,1796126401378,20788,'presumed',400,0,'https://ps.test','7f11ec00-ed08-4897-a82f-586ed6738d8b',NULL,'corrected','order corrected','','cost unknown');
INSERT INTO "journal" VALUES(6,1796126401382,20788,'correction',-365,0,'https://ps.test','7f11ec00-ed08-4897-a82f-586ed6738d8b',5,'corrected','order corrected','','');
INSERT INTO "journal" VALUES(7,1796126401397,20788,'revocation',0,0,'https://ps.test','7f11ec00-ed08-4897-a82f-586ed6738d8b',6,'','','','by its issuer');
CREATE TABLE migrations (number INTEGER PRIMARY KEY);
INSERT INTO "migrations" VALUES(1);
INSERT INTO "migrations" VALUES(2);
INSERT INTO "migrations" VALUES(3);
CREATE TABLE readings (
    seq INTEGER PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    resource TEXT NOT NULL,
    proof TEXT NOT NULL
);
INSERT INTO "readings" VALUES(1,1796126401261,'','alice','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y\"","content-digest":"sha-256=:oHmQZxGaUOGAWRx31Rqng+J5XcLdlruLWclKoHjBsgw=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126401","signature":"sig=:tdKCnMG0fjUn1zTgEyFUG4TfkbiNHHlb0Ogsagr2xUQsFDl+ZvrsNiL2KYnBuJhrlzHNma8CGe3LktsoDe0BDQ==:"},"body":"{\"as_of\":1796126400,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"alice\",\"budgetd_epoch\":{\"id\":\"37c053131050125788b9553b75dbc42d\",\"start\":1796126401}}","key":{"crv":"Ed25519","kty":"OKP","x":"UztF-Yhf5lSsDVAlX-B0f-O9_LnY45x2dzhNw0jxA2c","alg":"Ed25519","kid":"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:oHmQZxGaUOGAWRx31Rqng+J5XcLdlruLWclKoHjBsgw=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126401"}');
INSERT INTO "readings" VALUES(2,1796126401293,'','zoë','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y\"","content-digest":"sha-256=:uL+V9jt0vHPL+QwVXVnVb076MbLIxZl8v0RAXiAeAh0=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126401","signature":"sig=:9JEmtXv2u44E0jbrj9Ks4bI+RDVQyPTGcz953o7O0EQXHAXEUvbvZG4Q8A3DukM3NNeKJSg9onVFvtb4W2aUAw==:"},"body":"{\"as_of\":1796126400,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"zoë\",\"budgetd_epoch\":{\"id\":\"37c053131050125788b9553b75dbc42d\",\"start\":1796126401}}","key":{"crv":"Ed25519","kty":"OKP","x":"UztF-Yhf5lSsDVAlX-B0f-O9_LnY45x2dzhNw0jxA2c","alg":"Ed25519","kid":"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:uL+V9jt0vHPL+QwVXVnVb076MbLIxZl8v0RAXiAeAh0=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126401"}');
INSERT INTO "readings" VALUES(3,1796126521407,'','alice','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y\"","content-digest":"sha-256=:sHoFrYpBdVfcHSl+YrwAItwi7Dg2sV3uchqScd+BLic=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126521","signature":"sig=:ea3NXKDZBw0Qa1bkYJVoemn3AS1T1T+fBaEXiQGs3FUbyjju0ejVm0AzJ9EvkwgbPMC7PmoXrxzaOrn52BPYCA==:"},"body":"{\"as_of\":1796126520,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"alice\",\"budgetd_epoch\":{\"id\":\"37c053131050125788b9553b75dbc42d\",\"start\":1796126401},\"usage\":{\"day\":305,\"week\":305,\"month\":305,\"year\":305,\"all_time\":305}}","key":{"crv":"Ed25519","kty":"OKP","x":"UztF-Yhf5lSsDVAlX-B0f-O9_LnY45x2dzhNw0jxA2c","alg":"Ed25519","kid":"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:sHoFrYpBdVfcHSl+YrwAItwi7Dg2sV3uchqScd+BLic=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126521"}');
CREATE TABLE revocations (
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    PRIMARY KEY (iss, jti)
);
INSERT INTO "revocations" VALUES('https://ps.test','7f11ec00-ed08-4897-a82f-586ed6738d8b',1796126401397);
CREATE TABLE signing_keys (
    kid TEXT PRIMARY KEY,
    seed TEXT NOT NULL,
    signs_from INTEGER NOT NULL,
    retires_at INTEGER
);
INSERT INTO "signing_keys" VALUES('t1GVYSbQF7h830nuLmN1KqbX0fvYnhHZUD5P6nds_1Y','eb8fb768eb61e2ec576fc6f955ddfad3801466558d91c00b1de6c2cec668e533',0,NULL);
CREATE INDEX grants_by_exp ON grants (exp);
CREATE INDEX holds_by_due ON holds (state, due_ms);
CREATE INDEX revocations_by_time ON revocations (at_ms);
CREATE INDEX ceilings_by_due ON ceilings (due_ms) WHERE due_ms IS NOT NULL;
CREATE INDEX allocations_unsettled ON allocations (ps, sub, resource) WHERE settled_at IS NULL;
CREATE INDEX allocations_by_due ON allocations (due_ms) WHERE due_ms IS NOT NULL;
CREATE INDEX allocations_settled ON allocations (settled_at) WHERE settled_at IS NOT NULL;
CREATE INDEX readings_by_person ON readings (sub, seq);
CREATE INDEX readings_by_time ON readings (at_ms);
CREATE INDEX journal_epochs ON journal (seq, at_ms) WHERE kind = 'epoch';
COMMIT;
