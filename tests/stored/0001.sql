BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE events (
	question_id VARCHAR(32) NOT NULL, 
	sequence INTEGER NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	at VARCHAR(32) NOT NULL, 
	reason TEXT NOT NULL, 
	body TEXT NOT NULL, 
	private TEXT NOT NULL, 
	hash VARCHAR(64) NOT NULL, 
	token VARCHAR(64), 
	PRIMARY KEY (question_id, sequence), 
	CONSTRAINT uq_events_token UNIQUE (token), 
	FOREIGN KEY(question_id) REFERENCES questions (id)
);
INSERT INTO "events" VALUES('q8278529848',1,'registered','2027-01-02T11:12:56.436668+00:00','','{"inclusion":"all","model":{"inflation":1.0,"measure":"odds-ratio","prior":"normal(0, 4)","rule":"random-effects","tau_prior":"half-normal(0.5)"},"positive":"more rejection","prior_source":"","title":"Transplant"}','{"author":"lab","notes":"","salt":"7c8f84d55c88b3b4ef5cbb99c74bc6f1"}','7bc406b9f1a19ba840ba56768ca3dcaaf3e4338e6ae88c4584a87bb196267d7b',NULL);
INSERT INTO "events" VALUES('q8278529848',2,'study-added','2027-01-02T11:12:56.436668+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Heffron 2003","results":[{"events1":"14","events2":"15","n1":"61","n2":"20"}],"sample_correlation":null,"source":"Counts from Crins, R\u00f6ver, Goralczyk and Friede (2014), Pediatric Transplantation 18(8)","tags":[],"weight":1.0,"year":2003}}','{"author":"lab","notes":"","salt":"d760919e2873c0b8b84b05a93165ecbb"}','3a69891fa6627cf58d6e4768eb02b9f810210f83664216d4833db18425cca69b',NULL);
INSERT INTO "events" VALUES('q8278529848',3,'study-added','2027-01-02T11:12:56.436668+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Gibelli 2004","results":[{"events1":"16","events2":"19","n1":"28","n2":"28"}],"sample_correlation":null,"source":"Counts from Crins, R\u00f6ver, Goralczyk and Friede (2014), Pediatric Transplantation 18(8)","tags":[],"weight":1.0,"year":2004}}','{"author":"lab","notes":"","salt":"a619e3cee994d33b36cbe2a0d60b1218"}','d5eefda33b9eb6f6ff37778fceb391b3f0798794d49298d205c014485bfba25b',NULL);
INSERT INTO "events" VALUES('q8278529848',4,'study-added','2027-01-02T11:12:56.436668+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Schuller 2005","results":[{"events1":"3","events2":"8","n1":"18","n2":"12"}],"sample_correlation":null,"source":"Counts from Crins, R\u00f6ver, Goralczyk and Friede (2014), Pediatric Transplantation 18(8)","tags":[],"weight":1.0,"year":2005}}','{"author":"lab","notes":"","salt":"8fe548de3dfbcb48cadba212c8bb7bab"}','90e763199c39a0f643ab02e235c7c15b9cb236b1f1bb3d3087a8bcf863f8c5e9',NULL);
INSERT INTO "events" VALUES('q8278529848',5,'study-added','2027-01-02T11:12:56.436668+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Ganschow 2005","results":[{"events1":"9","events2":"29","n1":"54","n2":"54"}],"sample_correlation":null,"source":"Counts from Crins, R\u00f6ver, Goralczyk and Friede (2014), Pediatric Transplantation 18(8)","tags":[],"weight":1.0,"year":2005}}','{"author":"lab","notes":"","salt":"c2af60ee21f1a6e21a69caea0d79fa3a"}','8522b4c39bd45e6717a42cb5672c844ac1c0d1c0c0b6ab8d1b6a0804635c9dfa',NULL);
INSERT INTO "events" VALUES('q8278529848',6,'study-added','2027-01-02T11:12:56.436668+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Spada 2006","results":[{"events1":"4","events2":"11","n1":"36","n2":"36"}],"sample_correlation":null,"source":"Counts from Crins, R\u00f6ver, Goralczyk and Friede (2014), Pediatric Transplantation 18(8)","tags":[],"weight":1.0,"year":2006}}','{"author":"lab","notes":"","salt":"e820f6ceed8a75a6a3bf61411fc83af7"}','7a0505d67526b27aefa2e2f17f1d3fcc6c78e9ceefca44c73474c5cf2544f813',NULL);
INSERT INTO "events" VALUES('q8278529848',7,'study-added','2027-01-02T11:12:56.436668+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Gras 2008","results":[{"events1":"0","events2":"3","n1":"50","n2":"34"}],"sample_correlation":null,"source":"Counts from Crins, R\u00f6ver, Goralczyk and Friede (2014), Pediatric Transplantation 18(8)","tags":[],"weight":1.0,"year":2008}}','{"author":"lab","notes":"","salt":"e0cee3cb77ff07d20c0c2bede4bc4722"}','bf6526494e0893935139cc77bd116691f265abe7fed5539e5bb99f86a9467b1c',NULL);
INSERT INTO "events" VALUES('q8278529848',8,'study-amended','2027-01-02T11:12:56.441951+00:00','a reason','{"entry":{"exact":false,"inflation":2.0,"label":"Heffron 2003","results":[{"events1":"14","events2":"15","n1":"61","n2":"20"}],"sample_correlation":null,"source":"Counts from Crins, R\u00f6ver, Goralczyk and Friede (2014), Pediatric Transplantation 18(8)","tags":["randomised"],"weight":0.5,"year":2003},"study":2}','{"author":"lab","notes":"checked","salt":"76a9743dcb9a3d88525f16e729759897"}','c1dbf5fa4aa5fa052490dda1935a354deb4fa926d331937303bec87c3b103603',NULL);
INSERT INTO "events" VALUES('q8278529848',9,'study-excluded','2027-01-02T11:12:56.443659+00:00','a reason','{"study":3}','{"author":"lab","notes":"","salt":"8586a228303c6e1895be26e5f4d5efb9"}','3ae5f964ce7cfe051b76b8f7613481649a71c2acfec05ae418d995214a84c921',NULL);
INSERT INTO "events" VALUES('q8278529848',10,'study-excluded','2027-01-02T11:12:56.444776+00:00','a reason','{"study":4}','{"author":"lab","notes":"","salt":"ebeb0f12dbeefc498f44414c501075fa"}','c69949d1557377140b4d36b660df69ae3dd718fddcd372ef7402c0c8684301eb',NULL);
INSERT INTO "events" VALUES('q8278529848',11,'study-restored','2027-01-02T11:12:56.445924+00:00','a reason','{"study":4}','{"author":"lab","notes":"","salt":"276590bd8f45e9b697c3ea4e324a2c46"}','8e2ecee0a9146dc79754a415394dab281638ba388d9ff58c374412f47db54167',NULL);
INSERT INTO "events" VALUES('q8278529848',12,'studies-reordered','2027-01-02T11:12:56.446941+00:00','a reason','{"order":[7,6,5,4,3,2]}','{"author":"lab","notes":"","salt":"52735d3a105e35a4d7f5aa1e11b9f19d"}','1de4bf34a77af2916a30743664d5a132402c7dd3f3125f235a18514d4c71889a',NULL);
INSERT INTO "events" VALUES('q8278529848',13,'settings-changed','2027-01-02T11:12:56.447913+00:00','a reason','{"inclusion":"all","model":{"inflation":1.5,"measure":"odds-ratio","prior":"normal(0, 4)","rule":"random-effects","tau_prior":"half-t(3, 0.5)"},"positive":"more rejection","prior_source":"","title":"Transplant"}','{"author":"lab","notes":"","salt":"ebbdeda2a6f5ee7bf70b3931091948fd"}','1a0f0d202395a51d96f6f70bebc79fb334d02146a4b925dba5a869f53f7e2bde',NULL);
INSERT INTO "events" VALUES('q2999ade98b',1,'registered','2027-01-02T11:12:56.453783+00:00','','{"inclusion":"","model":{"inflation":1.0,"measure":"smd","prior":"normal-mixture(0.5, 0, 1, 0.5, 0.3, 0.2)","rule":"student-t","tau_prior":"half-normal(0.5)"},"positive":"","prior_source":"","title":"Mixed"}','{"author":"lab","notes":"","salt":"9bb4d977b78c3d6697e34901dc8e08be"}','7731c4ee49112da0710af5e49eec3fd737cb604330c6d7b301aa5eb66d79f1e8',NULL);
INSERT INTO "events" VALUES('q2999ade98b',2,'study-added','2027-01-02T11:12:56.453783+00:00','','{"entry":{"exact":true,"inflation":null,"label":"=1+1","results":[{"df":"38","n1":"20","n2":"20","t":"-2.50","typed":"t(38) = -2.50"}],"sample_correlation":null,"source":"","tags":[],"weight":0.5,"year":2001}}','{"author":"lab","notes":"@home","salt":"c0ab908a481cc6afeb5dce0fd0ce766c"}','f71697bf4b97b9a0c29548e845f788365f718d759e9c0e00cf79b59cbad75810',NULL);
INSERT INTO "events" VALUES('q2999ade98b',3,'study-added','2027-01-02T11:12:56.453783+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Arms","results":[{"mean1":"11","mean2":"10","n1":"20","n2":"20","sd1":"2","sd2":"2"},{"mean1":"13","mean2":"10","n1":"20","n2":"20","sd1":"2","sd2":"2"}],"sample_correlation":null,"source":"","tags":[],"weight":1.0,"year":null}}','{"author":"lab","notes":"","salt":"05ab1761dbc9f6f7966fa88faf951615"}','0bf529b8a0c7aceae2ca375e4339e3384ccce12e093c5503e34aa7464a7d1de9',NULL);
INSERT INTO "events" VALUES('q2999ade98b',4,'study-added','2027-01-02T11:12:56.453783+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Outcomes","results":[{"g":"0.2","se":"0.1"},{"g":"1.125","se":"0.2"}],"sample_correlation":0.5,"source":"","tags":[],"weight":1.0,"year":null}}','{"author":"lab","notes":"","salt":"cb591c2a4aac1fee5fdceae389b7d695"}','bed94e5f7ea748b388df7be0a131434587536246796e230cfe9447dd6c969016',NULL);
INSERT INTO "events" VALUES('q2999ade98b',5,'study-added','2027-01-02T11:12:56.453783+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Counts","results":[{"convert_from":"odds-ratio","events1":"30","events2":"20","n1":"50","n2":"50"}],"sample_correlation":null,"source":"","tags":[],"weight":1.0,"year":null}}','{"author":"lab","notes":"=two\nlines","salt":"1d3ec0a549ace564dbd44631e73e90ad"}','71d318d496940dd18c67531fe6f5ffa7d5dd775af9c1ff4329d80ca137387751',NULL);
INSERT INTO "events" VALUES('q2999ade98b',6,'study-added','2027-01-02T11:12:56.453783+00:00','','{"entry":{"exact":true,"inflation":null,"label":"Curve","results":[{"curve":"-2:-2 -1:-.5 0:0 1:-.6 2:-3","estimate":"0","se":"1"}],"sample_correlation":null,"source":"","tags":[],"weight":1.0,"year":null}}','{"author":"lab","notes":"","salt":"9c2fb6fed1645da65556b17dc1cddf3c"}','7a43105fa2193e1b482eb442cd698abd01185c5e8fb250125bc8d1cf2331004e',NULL);
CREATE TABLE questions (
	id VARCHAR(32) NOT NULL, 
	changed_at VARCHAR(32) NOT NULL, 
	title TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "questions" VALUES('q8278529848','2027-01-02T11:12:56.447913+00:00','Transplant');
INSERT INTO "questions" VALUES('q2999ade98b','2027-01-02T11:12:56.453783+00:00','Mixed');
CREATE INDEX ix_questions_changed_at ON questions (changed_at);
CREATE TRIGGER events_no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;
COMMIT;
