-- A registry as its first release wrote it, in SQL that SQLite and PostgreSQL both read. Never change this file.
BEGIN TRANSACTION;
CREATE TABLE shapegate_names (
	name VARCHAR(128) NOT NULL,
	first_version INTEGER NOT NULL,
	last_version INTEGER NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "shapegate_names" VALUES('audio',1,2);
INSERT INTO "shapegate_names" VALUES('gone',2,1);
CREATE TABLE shapegate_schema (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT shapegate_schema_pkc PRIMARY KEY (version_num)
);
INSERT INTO "shapegate_schema" VALUES('0001');
CREATE TABLE shapegate_state (
	id INTEGER NOT NULL,
	revision BIGINT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "shapegate_state" VALUES(1,4);
CREATE TABLE shapegate_versions (
	name VARCHAR(128) NOT NULL,
	version INTEGER NOT NULL,
	digest VARCHAR(71) NOT NULL,
	basis VARCHAR(32) NOT NULL,
	created VARCHAR(32) NOT NULL,
	document TEXT NOT NULL,
	PRIMARY KEY (name, version)
);
INSERT INTO "shapegate_versions" VALUES('audio',1,'sha256:84fc4efca0c46b3d5acbf9ea46f2a09bb480bbe5f9471b9c68e05ae7a0e830c2','model','2026-12-25T19:19:10Z','{
  "format": 1,
  "basis": "model",
  "assumptions": [
    "contiguous"
  ],
  "minimal": true,
  "inputs": {
    "x": {"dtype": ["float32"], "shape": ["batch", 2, "samples"]}
  },
  "symbols": {
    "batch": {"min": 0, "max": null, "example": 1},
    "samples": {"min": 0, "max": null, "example": 4}
  },
  "guards": [
    {"expr": "batch >= 1", "from": [{"name": "mean"}]},
    {"expr": "samples >= 4", "from": [{"name": "frames"}]},
    {"expr": "samples % 4 == 0", "from": [{"name": "frames"}]}
  ],
  "outputs": {
    "y": {"dtype": null, "shape": ["batch", "samples // 4"]}
  }
}
');
INSERT INTO "shapegate_versions" VALUES('audio',2,'sha256:caa581055cff2c084e381a7b467e1799fa06bb764d4f428493ff9651d146ef5f','model','2026-12-25T19:19:10Z','{
  "format": 1,
  "basis": "model",
  "assumptions": [
    "contiguous"
  ],
  "minimal": true,
  "inputs": {
    "x": {"dtype": ["float32"], "shape": ["batch", 2, "samples"]}
  },
  "symbols": {
    "batch": {"min": 0, "max": null, "example": 1},
    "samples": {"min": 0, "max": null, "example": 8}
  },
  "guards": [
    {"expr": "batch >= 1", "from": [{"name": "mean"}]},
    {"expr": "samples >= 8", "from": [{"name": "frames"}]},
    {"expr": "samples % 8 == 0", "from": [{"name": "frames"}]}
  ],
  "outputs": {
    "y": {"dtype": null, "shape": ["batch", "samples // 8"]}
  }
}
');
COMMIT;
