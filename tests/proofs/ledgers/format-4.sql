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
INSERT INTO "allocations" VALUES('74cf6da5-ee3c-4721-967f-ae1c82111594','','alice','https://api.test',3614145581029996977,1796126400,'USD',6,700,1796126460,700,1796126460,'https://ps.test','74cf6da5-ee3c-4721-967f-ae1c82111594',0,NULL,0,'',0,'',0,NULL,1796126520);
INSERT INTO "allocations" VALUES('540ba4b1-c5d3-44bb-ac8c-10833f46bdc1','','alice','https://api.test',7391455735104254050,1796126400,'USD',6,800,1796129400,800,1796129400,'https://ps.test','540ba4b1-c5d3-44bb-ac8c-10833f46bdc1',0,NULL,0,'recorded',1796126400,'',0,NULL,1796126520);
INSERT INTO "allocations" VALUES('e9c5fae4-38a3-419c-8493-a4c5d014a9eb','','alice','https://api.test',4650819225780124440,1796126400,'USD',6,1000,1796129400,1000,1796129400,'https://ps.test','e9c5fae4-38a3-419c-8493-a4c5d014a9eb',0,NULL,0,'',0,'',0,NULL,NULL);
INSERT INTO "allocations" VALUES('1a5f3083-72a4-4863-bfa5-c1ec56d758af','','zoë','https://api.test',4483708993410272293,1796126400,'USD',6,300,1796129400,300,1796129400,'https://ps.test','1a5f3083-72a4-4863-bfa5-c1ec56d758af',0,NULL,0,'',0,'',0,NULL,NULL);
CREATE TABLE backlog (
    number INTEGER PRIMARY KEY,
    role TEXT NOT NULL,
    writer INTEGER NOT NULL,
    writes TEXT NOT NULL
);
INSERT INTO "backlog" VALUES(1,'meter',5443634072772140264,'[[["grants","iss, jti, ps, sub, jkt, scope, account, tenant, mission, iat, exp, granted, spent, held, revoked_ms, last_entry","ON CONFLICT (iss, jti) DO UPDATE SET spent = excluded.spent, held = excluded.held, revoked_ms = excluded.revoked_ms, last_entry = excluded.last_entry"],[["https://ps.test","2Xv_npzeDAVAJl4p0YG1LA","https://ps.test","carol","rWpUa5TWWklaiXwv1WVaBwwU6JLwPgxaFslKsA54fOI","inference","","","",1796126520,1796130120,100,0,60,null,null]]],[["holds","id, state, due_ms, started_ms, iss, jti, fingerprint, lease_ms, first_reserved, reserved, remaining, charged, overrun, reference, trace, owner, worked","ON CONFLICT (id) DO UPDATE SET state = excluded.state, due_ms = excluded.due_ms, lease_ms = excluded.lease_ms, reserved = excluded.reserved, remaining = excluded.remaining, charged = excluded.charged, overrun = excluded.overrun, worked = excluded.worked"],[["last","open",1796127420715,1796126520715,"https://ps.test","2Xv_npzeDAVAJl4p0YG1LA",-8970399400464142812,900000,60,60,40,0,0,"","",1569530049,0]]],[["counters","kind, name, ps, iss, day, amount","ON CONFLICT (kind, name, ps, iss, day) DO UPDATE SET amount = CASE WHEN excluded.amount < 4611686018427387904 - counters.amount THEN counters.amount + excluded.amount ELSE 4611686018427387904 END"],[["total","","","",20788,0],["sub","carol","https://ps.test","https://ps.test",20788,0],["jkt","rWpUa5TWWklaiXwv1WVaBwwU6JLwPgxaFslKsA54fOI","https://ps.test","https://ps.test",20788,0]]],[["heads","role, issuer, unit, decimals, epoch_id, epoch_start, version, time_ms, last_entry, restored, moved_to","ON CONFLICT (role) DO UPDATE SET epoch_id = excluded.epoch_id, epoch_start = excluded.epoch_start, version = excluded.version, time_ms = excluded.time_ms, last_entry = excluded.last_entry, restored = excluded.restored, moved_to = excluded.moved_to"],[["meter","https://api.test","USD",6,"07123470b98cd426c6f1219bd4cd8c90",1796126400,19,1796126520715,7,0,""]]]]');
INSERT INTO "backlog" VALUES(2,'meter',5443634072772140264,'[["grants",[["https://ps.test","2Xv_npzeDAVAJl4p0YG1LA","https://ps.test","carol","rWpUa5TWWklaiXwv1WVaBwwU6JLwPgxaFslKsA54fOI","inference","","","",1796126520,1796130120,100,40,0,null,8]]],["holds",[["last","committed",1796212920716,1796126520715,"https://ps.test","2Xv_npzeDAVAJl4p0YG1LA",-8970399400464142812,900000,60,60,60,40,0,"","",1569530049,0]]],["counters",[["total","","","",20788,40],["sub","carol","https://ps.test","https://ps.test",20788,40],["jkt","rWpUa5TWWklaiXwv1WVaBwwU6JLwPgxaFslKsA54fOI","https://ps.test","https://ps.test",20788,40]]],[["journal","seq, at_ms, day, kind, amount, overrun, iss, jti, previous, hold_id, reference, trace, note",""],[[8,1796126520716,20788,"charge",40,0,"https://ps.test","2Xv_npzeDAVAJl4p0YG1LA",null,"last","","",""]]],["heads",[["meter","https://api.test","USD",6,"07123470b98cd426c6f1219bd4cd8c90",1796126400,20,1796126520716,8,0,""]]]]');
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
INSERT INTO "ceilings" VALUES('','alice','https://api.test',5000,'USD',6,'all_time','{"all_time":{"start":0,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"day":{"start":1796083200,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"week":{"start":1795996800,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"month":{"start":1796083200,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"year":{"start":1767225600,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true}}','c429edf8ddf18c07b66a7814efcd075b',1,2,1796126519,'07123470b98cd426c6f1219bd4cd8c90',60,'',0,1796126520701,1796129401000);
INSERT INTO "ceilings" VALUES('','zoë','https://api.test',900,'USD',6,'day','{"all_time":{"start":0,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"day":{"start":1796083200,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"week":{"start":1795996800,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"month":{"start":1796083200,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"year":{"start":1767225600,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true}}','c429edf8ddf18c07b66a7814efcd075b',1,1,1796126399,'07123470b98cd426c6f1219bd4cd8c90',60,'',0,1796126400681,1796129401000);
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
INSERT INTO "counters" VALUES('jkt','vDJ8qCRKUO1_-QvWw6LidddCsdMsXzFhuI9Z9k9uVlQ','https://ps.test','https://ps.test',20788,120);
INSERT INTO "counters" VALUES('sub','zoë','https://ps.test','https://ps.test',20788,300);
INSERT INTO "counters" VALUES('jkt','Li6H7TnZiwqFnFMnjsrhJqXbRY_uXQPmFRMpIRjrtKk','https://ps.test','https://ps.test',20788,300);
INSERT INTO "counters" VALUES('sub','bob','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('jkt','Jic-Qj6fhknjLbTGTyDQRcVSyU8Je-VEkSr-DqgShLU','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('tenant','acme','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('jkt','BOpsnu3_9NVHFs_xSrTsh_-zSt_OCsIC8_pLcsWQRb4','https://ps.test','https://ps.test',20788,150);
INSERT INTO "counters" VALUES('jkt','xX6MutAETB0BgN9Sziowt87HIWYfNlcN-NJ1FP9Krgo','https://ps.test','https://ps.test',20788,35);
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
INSERT INTO "grants" VALUES('https://ps.test','e9c5fae4-38a3-419c-8493-a4c5d014a9eb','https://ps.test','alice','vDJ8qCRKUO1_-QvWw6LidddCsdMsXzFhuI9Z9k9uVlQ','inference','','','',1796126400,1796129400,1000,120,250,NULL,2);
INSERT INTO "grants" VALUES('https://ps.test','1a5f3083-72a4-4863-bfa5-c1ec56d758af','https://ps.test','zoë','Li6H7TnZiwqFnFMnjsrhJqXbRY_uXQPmFRMpIRjrtKk','inference','','','',1796126400,1796129400,300,300,0,NULL,3);
INSERT INTO "grants" VALUES('https://ps.test','aaQzFB8EwRbsQpECc59tSA','https://ps.test','bob','Jic-Qj6fhknjLbTGTyDQRcVSyU8Je-VEkSr-DqgShLU','inference','team','acme','',1796126400,1796130000,500,0,0,NULL,NULL);
INSERT INTO "grants" VALUES('https://ps.test','74cf6da5-ee3c-4721-967f-ae1c82111594','https://ps.test','alice','BOpsnu3_9NVHFs_xSrTsh_-zSt_OCsIC8_pLcsWQRb4','inference','','','',1796126400,1796126460,700,150,0,NULL,4);
INSERT INTO "grants" VALUES('https://ps.test','540ba4b1-c5d3-44bb-ac8c-10833f46bdc1','https://ps.test','alice','xX6MutAETB0BgN9Sziowt87HIWYfNlcN-NJ1FP9Krgo','inference','','','',1796126400,1796129400,800,35,0,1796126400697,7);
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
INSERT INTO "heads" VALUES('meter','https://api.test','USD',6,'07123470b98cd426c6f1219bd4cd8c90',1796126400,18,1796126520712,7,0,'');
INSERT INTO "heads" VALUES('issuer','https://ps.test','',0,'c429edf8ddf18c07b66a7814efcd075b',1796126400,12,1796126520701,3,0,'');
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
INSERT INTO "holds" VALUES('committed','committed',1796212800691,1796126400684,'https://ps.test','e9c5fae4-38a3-419c-8493-a4c5d014a9eb',1586710144665512846,900000,300,300,880,120,0,'order committed','',1569530049,0);
INSERT INTO "holds" VALUES('overrun','committed',1796212800692,1796126400686,'https://ps.test','1a5f3083-72a4-4863-bfa5-c1ec56d758af',5245291438471903515,900000,200,200,0,300,150,'order overrun','',1569530049,0);
INSERT INTO "holds" VALUES('released','released',1796212800693,1796126400687,'https://ps.test','aaQzFB8EwRbsQpECc59tSA',1189434574811887478,900000,100,100,500,0,0,'order released','',1569530049,0);
INSERT INTO "holds" VALUES('presumed','presumed',1796731200694,1796126400688,'https://ps.test','74cf6da5-ee3c-4721-967f-ae1c82111594',-5545134316733690926,900000,150,150,550,150,0,'order presumed','',1569530049,1);
INSERT INTO "holds" VALUES('corrected','committed',1796212800695,1796126400689,'https://ps.test','540ba4b1-c5d3-44bb-ac8c-10833f46bdc1',-2411021503402471270,900000,400,400,765,35,0,'order corrected','',1569530049,1);
INSERT INTO "holds" VALUES('refused','refused',1796127000690,1796126400690,'https://ps.test','aaQzFB8EwRbsQpECc59tSA',-8870126417804290543,0,0,0,400,0,0,'','',0,0);
INSERT INTO "holds" VALUES('open','open',1796127420703,1796126520703,'https://ps.test','e9c5fae4-38a3-419c-8493-a4c5d014a9eb',3492483602781641115,900000,250,250,630,0,0,'','',1569530049,0);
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
INSERT INTO "journal" VALUES(1,1796126400682,20788,'bind',0,0,'','',NULL,'','','','{"ps":"https://ps.test","sub":"bob","account":"team","by":"backend"}');
INSERT INTO "journal" VALUES(2,1796126400691,20788,'charge',120,0,'https://ps.test','e9c5fae4-38a3-419c-8493-a4c5d014a9eb',NULL,'committed','order committed','','');
INSERT INTO "journal" VALUES(3,1796126400692,20788,'charge',300,150,'https://ps.test','1a5f3083-72a4-4863-bfa5-c1ec56d758af',NULL,'overrun','order overrun','','');
INSERT INTO "journal" VALUES(4,1796126400694,20788,'presumed',150,0,'https://ps.test','74cf6da5-ee3c-4721-967f-ae1c82111594',NULL,'presumed','order presumed','','cost unknown');
INSERT INTO "journal" VALUES(5,1796126400694,20788,'presumed',400,0,'https://ps.test','540ba4b1-c5d3-44bb-ac8c-10833f46bdc1',NULL,'corrected','order corrected','','cost unknown');
INSERT INTO "journal" VALUES(6,1796126400695,20788,'correction',-365,0,'https://ps.test','540ba4b1-c5d3-44bb-ac8c-10833f46bdc1',5,'corrected','order corrected','','');
INSERT INTO "journal" VALUES(7,1796126400697,20788,'revocation',0,0,'https://ps.test','540ba4b1-c5d3-44bb-ac8c-10833f46bdc1',6,'','','','by its issuer');
CREATE TABLE migrations (number INTEGER PRIMARY KEY);
INSERT INTO "migrations" VALUES(1);
INSERT INTO "migrations" VALUES(2);
INSERT INTO "migrations" VALUES(3);
INSERT INTO "migrations" VALUES(4);
CREATE TABLE readings (
    seq INTEGER PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    ps TEXT NOT NULL,
    sub TEXT NOT NULL,
    resource TEXT NOT NULL,
    proof TEXT NOT NULL
);
INSERT INTO "readings" VALUES(1,1796126400675,'','alice','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY\"","content-digest":"sha-256=:h7GXIA2mbKqFklOEd0lcNMixudL4sufWuzhAKHb6XZk=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126400","signature":"sig=:jn3SQkKBKhjGj/BsjVedhkn+umwUODE1Td2coNjFj/IwF7VOpGUKXo/dFk3wuwNkCjrAFwB0TWQNdgiq3tzpBw==:"},"body":"{\"as_of\":1796126399,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"alice\",\"budgetd_epoch\":{\"id\":\"07123470b98cd426c6f1219bd4cd8c90\",\"start\":1796126400}}","key":{"crv":"Ed25519","kty":"OKP","x":"kbN198UpQcz7OUpvoy7JyjxiNo5HNa0QDoNKZ3hd4Ow","alg":"Ed25519","kid":"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:h7GXIA2mbKqFklOEd0lcNMixudL4sufWuzhAKHb6XZk=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126400"}');
INSERT INTO "readings" VALUES(2,1796126400681,'','zoë','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY\"","content-digest":"sha-256=:gZ7xRLoB9JwnfearE/IaGmUpSG7EUgb+cyScrLwN8j4=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126400","signature":"sig=:/VgEnzy8ZMp4lRdZxF77yEvTFEmQpDgUJaUTTZ560+JypHiCYYElYzcNSgVbWSUGV3o7uFsw1bELege30nP1BA==:"},"body":"{\"as_of\":1796126399,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"zoë\",\"budgetd_epoch\":{\"id\":\"07123470b98cd426c6f1219bd4cd8c90\",\"start\":1796126400}}","key":{"crv":"Ed25519","kty":"OKP","x":"kbN198UpQcz7OUpvoy7JyjxiNo5HNa0QDoNKZ3hd4Ow","alg":"Ed25519","kid":"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:gZ7xRLoB9JwnfearE/IaGmUpSG7EUgb+cyScrLwN8j4=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126400"}');
INSERT INTO "readings" VALUES(3,1796126520701,'','alice','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY\"","content-digest":"sha-256=:sF61IlmYfGAtVsI8rRNUubZUEVFE+ZcA4THJcBaz6/A=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126520","signature":"sig=:wAaMHpUHv6bhPRAsAF0KBevY4jW59asSOzCCqHeLcDshlmKb6LKMUPGcLUmYu8NcKs7FporQPhkWV6YyUxLrAg==:"},"body":"{\"as_of\":1796126519,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"alice\",\"budgetd_epoch\":{\"id\":\"07123470b98cd426c6f1219bd4cd8c90\",\"start\":1796126400},\"usage\":{\"day\":305,\"week\":305,\"month\":305,\"year\":305,\"all_time\":305}}","key":{"crv":"Ed25519","kty":"OKP","x":"kbN198UpQcz7OUpvoy7JyjxiNo5HNa0QDoNKZ3hd4Ow","alg":"Ed25519","kid":"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:sF61IlmYfGAtVsI8rRNUubZUEVFE+ZcA4THJcBaz6/A=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126520"}');
CREATE TABLE revocations (
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    PRIMARY KEY (iss, jti)
);
INSERT INTO "revocations" VALUES('https://ps.test','540ba4b1-c5d3-44bb-ac8c-10833f46bdc1',1796126400697);
CREATE TABLE signing_keys (
    kid TEXT PRIMARY KEY,
    seed TEXT NOT NULL,
    signs_from INTEGER NOT NULL,
    retires_at INTEGER
);
INSERT INTO "signing_keys" VALUES('mK3fkoTzW-215OYQvK2KXs7quECDAcLthshqi0jjDMY','e55039d6c35979b951d8cb298392496b385c6dafbb8939f31fb00ec6302975db',0,NULL);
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
