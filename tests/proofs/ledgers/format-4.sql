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
INSERT INTO "allocations" VALUES('d7f16d3b-60a7-437f-947e-8d6af4b499dd','','alice','https://api.test',-5167677300211096241,1796126401,'USD',6,700,1796126461,700,1796126461,'https://ps.test','d7f16d3b-60a7-437f-947e-8d6af4b499dd',0,NULL,0,'',0,'',0,NULL,1796126521);
INSERT INTO "allocations" VALUES('5986c57e-ec6f-475f-ad08-7e595c4df331','','alice','https://api.test',-1380385409902493263,1796126401,'USD',6,800,1796129401,800,1796129401,'https://ps.test','5986c57e-ec6f-475f-ad08-7e595c4df331',0,NULL,0,'recorded',1796126401,'',0,NULL,1796126521);
INSERT INTO "allocations" VALUES('d2de60f9-ae78-448e-a406-51489b347d0a','','alice','https://api.test',-1141830069529803348,1796126401,'USD',6,1000,1796129401,1000,1796129401,'https://ps.test','d2de60f9-ae78-448e-a406-51489b347d0a',0,NULL,0,'',0,'',0,NULL,NULL);
INSERT INTO "allocations" VALUES('93bb9293-0a7a-4225-9427-55d1058f703a','','zoë','https://api.test',-5959476158939127805,1796126401,'USD',6,300,1796129401,300,1796129401,'https://ps.test','93bb9293-0a7a-4225-9427-55d1058f703a',0,NULL,0,'',0,'',0,NULL,NULL);
CREATE TABLE backlog (
    number INTEGER PRIMARY KEY,
    role TEXT NOT NULL,
    mark INTEGER NOT NULL,
    writes TEXT NOT NULL
);
INSERT INTO "backlog" VALUES(1,'meter',3890131641332724883,'[[["grants","iss, jti, ps, sub, jkt, scope, account, tenant, mission, iat, exp, granted, spent, held, revoked_ms, last_entry","ON CONFLICT (iss, jti) DO UPDATE SET spent = excluded.spent, held = excluded.held, revoked_ms = excluded.revoked_ms, last_entry = excluded.last_entry"],[["https://ps.test","6BAGt1lkj8ftrLMNqTpTDQ","https://ps.test","carol","SYlPNgeFF-sx8OWlhLnm6vjD1-5sC33K9dda3bYS5KM","inference","","","",1796126521,1796130121,100,0,60,null,null]]],[["holds","id, state, due_ms, started_ms, iss, jti, fingerprint, lease_ms, first_reserved, reserved, remaining, charged, overrun, reference, trace, owner, worked","ON CONFLICT (id) DO UPDATE SET state = excluded.state, due_ms = excluded.due_ms, lease_ms = excluded.lease_ms, reserved = excluded.reserved, remaining = excluded.remaining, charged = excluded.charged, overrun = excluded.overrun, worked = excluded.worked"],[["last","open",1796127421546,1796126521546,"https://ps.test","6BAGt1lkj8ftrLMNqTpTDQ",-3151077569197555980,900000,60,60,40,0,0,"","",1433051018,0]]],[["counters","kind, name, ps, iss, day, amount","ON CONFLICT (kind, name, ps, iss, day) DO UPDATE SET amount = CASE WHEN excluded.amount < 4611686018427387904 - counters.amount THEN counters.amount + excluded.amount ELSE 4611686018427387904 END"],[["total","","","",20788,0],["sub","carol","https://ps.test","https://ps.test",20788,0],["jkt","SYlPNgeFF-sx8OWlhLnm6vjD1-5sC33K9dda3bYS5KM","https://ps.test","https://ps.test",20788,0]]],[["heads","role, issuer, unit, decimals, epoch_id, epoch_start, version, time_ms, last_entry, restored, moved_to","ON CONFLICT (role) DO UPDATE SET epoch_id = excluded.epoch_id, epoch_start = excluded.epoch_start, version = excluded.version, time_ms = excluded.time_ms, last_entry = excluded.last_entry, restored = excluded.restored, moved_to = excluded.moved_to"],[["meter","https://api.test","USD",6,"dd638feaf3b15135088b8ec2a46d2c1d",1796126401,19,1796126521546,7,0,""]]]]');
INSERT INTO "backlog" VALUES(2,'meter',3890131641332724884,'[["grants",[["https://ps.test","6BAGt1lkj8ftrLMNqTpTDQ","https://ps.test","carol","SYlPNgeFF-sx8OWlhLnm6vjD1-5sC33K9dda3bYS5KM","inference","","","",1796126521,1796130121,100,40,0,null,8]]],["holds",[["last","committed",1796212921547,1796126521546,"https://ps.test","6BAGt1lkj8ftrLMNqTpTDQ",-3151077569197555980,900000,60,60,60,40,0,"","",1433051018,0]]],["counters",[["total","","","",20788,40],["sub","carol","https://ps.test","https://ps.test",20788,40],["jkt","SYlPNgeFF-sx8OWlhLnm6vjD1-5sC33K9dda3bYS5KM","https://ps.test","https://ps.test",20788,40]]],[["journal","seq, at_ms, day, kind, amount, overrun, iss, jti, previous, hold_id, reference, trace, note",""],[[8,1796126521547,20788,"charge",40,0,"https://ps.test","6BAGt1lkj8ftrLMNqTpTDQ",null,"last","","",""]]],["heads",[["meter","https://api.test","USD",6,"dd638feaf3b15135088b8ec2a46d2c1d",1796126401,20,1796126521547,8,0,""]]]]');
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
INSERT INTO "ceilings" VALUES('','alice','https://api.test',5000,'USD',6,'all_time','{"all_time":{"start":0,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"day":{"start":1796083200,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"week":{"start":1795996800,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"month":{"start":1796083200,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true},"year":{"start":1767225600,"exposure":1305,"counter":305,"carried":0,"carried_before":0,"known":true}}','21bea2d7af545550a9d595a3ec68db68',1,2,1796126520,'dd638feaf3b15135088b8ec2a46d2c1d',60,'',0,1796126521534,1796129402000);
INSERT INTO "ceilings" VALUES('','zoë','https://api.test',900,'USD',6,'day','{"all_time":{"start":0,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"day":{"start":1796083200,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"week":{"start":1795996800,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"month":{"start":1796083200,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true},"year":{"start":1767225600,"exposure":300,"counter":0,"carried":0,"carried_before":0,"known":true}}','21bea2d7af545550a9d595a3ec68db68',1,1,1796126400,'dd638feaf3b15135088b8ec2a46d2c1d',60,'',0,1796126401511,1796129402000);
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
INSERT INTO "counters" VALUES('jkt','gThy1eT5e_UFddybEZtKKUoh3Gh-EBW9V9KKuviM6z4','https://ps.test','https://ps.test',20788,120);
INSERT INTO "counters" VALUES('sub','zoë','https://ps.test','https://ps.test',20788,300);
INSERT INTO "counters" VALUES('jkt','Wpt_behy4Kgdlr5oQLe7Ck_VTw3A52WsRnc-2LHZo4g','https://ps.test','https://ps.test',20788,300);
INSERT INTO "counters" VALUES('sub','bob','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('jkt','TjltyW6_Vjy0cyATAHDNKto1-0BgsMEMalomh80bMDY','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('tenant','acme','https://ps.test','https://ps.test',20788,0);
INSERT INTO "counters" VALUES('jkt','9hCXcN0Bxy6lUJq6wWT4SKJVaAMIW65Zk9WSVRCfsPY','https://ps.test','https://ps.test',20788,150);
INSERT INTO "counters" VALUES('jkt','UIdqURiBKH3jc8xCEJRQqY-IX71Scl3oMvsNFWyvkHE','https://ps.test','https://ps.test',20788,35);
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
INSERT INTO "grants" VALUES('https://ps.test','d2de60f9-ae78-448e-a406-51489b347d0a','https://ps.test','alice','gThy1eT5e_UFddybEZtKKUoh3Gh-EBW9V9KKuviM6z4','inference','','','',1796126401,1796129401,1000,120,250,NULL,2);
INSERT INTO "grants" VALUES('https://ps.test','93bb9293-0a7a-4225-9427-55d1058f703a','https://ps.test','zoë','Wpt_behy4Kgdlr5oQLe7Ck_VTw3A52WsRnc-2LHZo4g','inference','','','',1796126401,1796129401,300,300,0,NULL,3);
INSERT INTO "grants" VALUES('https://ps.test','HtEQrHq8xHQQh4xaoCHYow','https://ps.test','bob','TjltyW6_Vjy0cyATAHDNKto1-0BgsMEMalomh80bMDY','inference','team','acme','',1796126401,1796130001,500,0,0,NULL,NULL);
INSERT INTO "grants" VALUES('https://ps.test','d7f16d3b-60a7-437f-947e-8d6af4b499dd','https://ps.test','alice','9hCXcN0Bxy6lUJq6wWT4SKJVaAMIW65Zk9WSVRCfsPY','inference','','','',1796126401,1796126461,700,150,0,NULL,4);
INSERT INTO "grants" VALUES('https://ps.test','5986c57e-ec6f-475f-ad08-7e595c4df331','https://ps.test','alice','UIdqURiBKH3jc8xCEJRQqY-IX71Scl3oMvsNFWyvkHE','inference','','','',1796126401,1796129401,800,35,0,1796126401531,7);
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
INSERT INTO "heads" VALUES('meter','https://api.test','USD',6,'dd638feaf3b15135088b8ec2a46d2c1d',1796126401,18,1796126521543,7,0,'');
INSERT INTO "heads" VALUES('issuer','https://ps.test','',0,'21bea2d7af545550a9d595a3ec68db68',1796126401,12,1796126521534,3,0,'');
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
INSERT INTO "holds" VALUES('committed','committed',1796212801524,1796126401518,'https://ps.test','d2de60f9-ae78-448e-a406-51489b347d0a',1039722141918605207,900000,300,300,880,120,0,'order committed','',1433051018,0);
INSERT INTO "holds" VALUES('overrun','committed',1796212801525,1796126401519,'https://ps.test','93bb9293-0a7a-4225-9427-55d1058f703a',1204222759369447744,900000,200,200,0,300,150,'order overrun','',1433051018,0);
INSERT INTO "holds" VALUES('released','released',1796212801526,1796126401520,'https://ps.test','HtEQrHq8xHQQh4xaoCHYow',-6272786338593664088,900000,100,100,500,0,0,'order released','',1433051018,0);
INSERT INTO "holds" VALUES('presumed','presumed',1796731201527,1796126401522,'https://ps.test','d7f16d3b-60a7-437f-947e-8d6af4b499dd',-8920611740637975583,900000,150,150,550,150,0,'order presumed','',1433051018,1);
INSERT INTO "holds" VALUES('corrected','committed',1796212801528,1796126401523,'https://ps.test','5986c57e-ec6f-475f-ad08-7e595c4df331',8460626436078305838,900000,400,400,765,35,0,'order corrected','',1433051018,1);
INSERT INTO "holds" VALUES('refused','refused',1796127001523,1796126401523,'https://ps.test','HtEQrHq8xHQQh4xaoCHYow',-2298973429660481765,0,0,0,400,0,0,'','',0,0);
INSERT INTO "holds" VALUES('open','open',1796127421536,1796126521536,'https://ps.test','d2de60f9-ae78-448e-a406-51489b347d0a',6250580141263214601,900000,250,250,630,0,0,'','',1433051018,0);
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
INSERT INTO "journal" VALUES(1,1796126401513,20788,'bind',0,0,'','',NULL,'','','','{"ps":"https://ps.test","sub":"bob","account":"team","by":"backend"}');
INSERT INTO "journal" VALUES(2,1796126401524,20788,'charge',120,0,'https://ps.test','d2de60f9-ae78-448e-a406-51489b347d0a',NULL,'committed','order committed','','');
INSERT INTO "journal" VALUES(3,1796126401525,20788,'charge',300,150,'https://ps.test','93bb9293-0a7a-4225-9427-55d1058f703a',NULL,'overrun','order overrun','','');
INSERT INTO "journal" VALUES(4,1796126401527,20788,'presumed',150,0,'https://ps.test','d7f16d3b-60a7-437f-947e-8d6af4b499dd',NULL,'presumed','order presumed','','cost unknown');
INSERT INTO "journal" VALUES(5,1796126401528,20788,'presumed',400,0,'https://ps.test','5986c57e-ec6f-475f-ad08-7e595c4df331',NULL,'corrected','order corrected','','cost unknown');
INSERT INTO "journal" VALUES(6,1796126401528,20788,'correction',-365,0,'https://ps.test','5986c57e-ec6f-475f-ad08-7e595c4df331',5,'corrected','order corrected','','');
INSERT INTO "journal" VALUES(7,1796126401531,20788,'revocation',0,0,'https://ps.test','5986c57e-ec6f-475f-ad08-7e595c4df331',6,'','','','by its issuer');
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
INSERT INTO "readings" VALUES(1,1796126401506,'','alice','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0\"","content-digest":"sha-256=:NvSLAbau85Dg72tKMMcEwzFm0o+XlwOKESCPf0mWaB8=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126401","signature":"sig=:vbNrgnALhuJ4aSLQhE6AIXv+UJS0Ne7wbV0g3y4zY0ycMdPyDjLj35Wq9nmXdATnqRaEsauImVPJcVLtbhC+Bg==:"},"body":"{\"as_of\":1796126400,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"alice\",\"budgetd_epoch\":{\"id\":\"dd638feaf3b15135088b8ec2a46d2c1d\",\"start\":1796126401}}","key":{"crv":"Ed25519","kty":"OKP","x":"lfrGCvpQtUXawPLZewKlFxPqAoPGbETwC2w5jENfSKY","alg":"Ed25519","kid":"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:NvSLAbau85Dg72tKMMcEwzFm0o+XlwOKESCPf0mWaB8=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126401"}');
INSERT INTO "readings" VALUES(2,1796126401511,'','zoë','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0\"","content-digest":"sha-256=:+TL9FGMu2yxyrJAHujtC/WP/5/0q3GOI7xT7PfFCBKA=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126401","signature":"sig=:0ga65/dadoCeVLzH4PKbiXaXm4gX7mhqjB6ti0tJPUvwKdLj+cVKx7WpbJYmwWNgQglEUWkMgs5HSKhrBJjoAA==:"},"body":"{\"as_of\":1796126400,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"zoë\",\"budgetd_epoch\":{\"id\":\"dd638feaf3b15135088b8ec2a46d2c1d\",\"start\":1796126401}}","key":{"crv":"Ed25519","kty":"OKP","x":"lfrGCvpQtUXawPLZewKlFxPqAoPGbETwC2w5jENfSKY","alg":"Ed25519","kid":"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:+TL9FGMu2yxyrJAHujtC/WP/5/0q3GOI7xT7PfFCBKA=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126401"}');
INSERT INTO "readings" VALUES(3,1796126521534,'','alice','https://api.test','{"request":{"method":"POST","authority":"api.test","path":"/aauth/usage","query":"","headers":{}},"headers":{"content-type":"application/json","signature-key":"sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0\"","content-digest":"sha-256=:NokVXez0VOh8FHCl0zrDDRmD9AUCs9FncuJl5f1UvT0=:","signature-input":"sig=(\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126521","signature":"sig=:SNYOhI3Oln1E3uYWoP7lwFzzTgOFrXXVdCP2BHkifxQtshBB8jJ7p3vasv/5BWPDCWVlM2AfHhUclBAF7Tc2BQ==:"},"body":"{\"as_of\":1796126520,\"aud\":\"https://ps.test\",\"unit\":\"USD\",\"decimals\":6,\"sub\":\"alice\",\"budgetd_epoch\":{\"id\":\"dd638feaf3b15135088b8ec2a46d2c1d\",\"start\":1796126401},\"usage\":{\"day\":305,\"week\":305,\"month\":305,\"year\":305,\"all_time\":305}}","key":{"crv":"Ed25519","kty":"OKP","x":"lfrGCvpQtUXawPLZewKlFxPqAoPGbETwC2w5jENfSKY","alg":"Ed25519","kid":"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0"},"signature_base":"\"@status\": 200\n\"content-type\": application/json\n\"content-digest\": sha-256=:NokVXez0VOh8FHCl0zrDDRmD9AUCs9FncuJl5f1UvT0=:\n\"signature-key\": sig=jwks_uri;id=\"https://api.test\";dwk=\"aauth-resource.json\";kid=\"urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0\"\n\"@authority\";req: api.test\n\"@path\";req: /aauth/usage\n\"@signature-params\": (\"@status\" \"content-type\" \"content-digest\" \"signature-key\" \"@authority\";req \"@path\";req);created=1796126521"}');
CREATE TABLE revocations (
    iss TEXT NOT NULL,
    jti TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    PRIMARY KEY (iss, jti)
);
INSERT INTO "revocations" VALUES('https://ps.test','5986c57e-ec6f-475f-ad08-7e595c4df331',1796126401531);
CREATE TABLE signing_keys (
    kid TEXT PRIMARY KEY,
    seed TEXT NOT NULL,
    signs_from INTEGER NOT NULL,
    retires_at INTEGER
);
INSERT INTO "signing_keys" VALUES('urHMdw2WQDmeHLhbAJfyAXmzNrSGPNs2DWdci-QtxB0','ac2b71dc199104451d31eee1b4f79cf6cecd084c9d40e9abcd6ed569ca47ef24',0,NULL);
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
