-- A dump of schema version 1 with four jobs, which every later daemon must open. Never edit it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.job_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
  was BIGINT := coalesce(old.state, 0);
  becomes BIGINT := coalesce(new.state, 0);
BEGIN
  IF TG_OP = 'UPDATE' THEN
    UPDATE job_labels SET state = becomes WHERE id = new.id;
  END IF;
  UPDATE job_counts SET queued = queued + (becomes = 1)::int - (was = 1)::int,
                        running = running + (becomes = 2)::int - (was = 2)::int
    WHERE shard = pg_backend_pid() % 64 AND (was IN (1, 2) OR becomes IN (1, 2));
  RETURN NULL;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.job_counts (
    shard bigint NOT NULL,
    queued bigint NOT NULL,
    running bigint NOT NULL
);
CREATE TABLE public.job_labels (
    id text NOT NULL COLLATE pg_catalog."C",
    label text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    state bigint NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE public.jobs (
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    request_id text COLLATE pg_catalog."C",
    request bytea NOT NULL,
    priority bigint NOT NULL,
    needs text NOT NULL COLLATE pg_catalog."C",
    retention bigint NOT NULL,
    state bigint DEFAULT 1 NOT NULL,
    attempt bigint DEFAULT 0 NOT NULL,
    node text COLLATE pg_catalog."C",
    lease_until bigint,
    retry_at bigint,
    lost_leases bigint DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    most_pieces bigint DEFAULT 0 NOT NULL,
    publishing bigint DEFAULT 0 NOT NULL,
    progress bytea,
    checkpoint bytea,
    outcome bytea,
    created_at bigint NOT NULL,
    started_at bigint,
    ended_at bigint,
    expires_at bigint,
    webhook_state bigint NOT NULL,
    webhook_at bigint,
    webhook_tries bigint DEFAULT 0 NOT NULL,
    webhook_error bytea,
    lane text GENERATED ALWAYS AS (
CASE
    WHEN ((state = 1) AND (retry_at IS NULL)) THEN (((
    CASE
        WHEN (lost_leases >= 2) THEN '!'::text
        ELSE ''::text
    END || needs) || '/'::text) || owner)
    ELSE NULL::text
END) STORED COLLATE pg_catalog."C"
)
WITH (fillfactor='80', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', vacuum_index_cleanup='on');
ALTER TABLE public.jobs ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.jobs_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.schema_versions (
    version bigint NOT NULL
);
INSERT INTO public.job_counts (shard, queued, running) VALUES (0, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (1, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (2, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (3, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (4, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (5, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (6, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (7, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (8, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (9, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (10, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (11, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (12, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (13, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (14, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (15, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (16, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (17, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (18, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (19, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (20, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (21, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (22, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (23, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (24, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (25, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (27, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (28, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (29, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (31, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (32, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (33, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (34, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (35, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (36, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (37, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (38, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (39, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (40, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (41, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (42, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (43, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (44, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (45, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (47, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (48, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (49, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (50, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (51, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (52, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (53, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (54, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (55, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (56, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (57, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (58, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (59, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (60, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (61, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (62, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (63, 0, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (30, 1, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (46, -1, 0);
INSERT INTO public.job_counts (shard, queued, running) VALUES (26, 1, 0);
INSERT INTO public.job_labels (id, label, owner, state, seq) VALUES ('373fa7ddf3d17bf5', 'show=Zoë', '', 3, 1);
INSERT INTO public.jobs (seq, id, owner, request_id, request, priority, needs, retention, state, attempt, node, lease_until, retry_at, lost_leases, failures, most_pieces, publishing, progress, checkpoint, outcome, created_at, started_at, ended_at, expires_at, webhook_state, webhook_at, webhook_tries, webhook_error) OVERRIDING SYSTEM VALUE VALUES (1, '373fa7ddf3d17bf5', '', 'first', '\x0a2b0a041202480112112f7372762f66696c6d732f696e2e6d70341a102f7372762f66696c6d732f612e6d7034120566697273741a0c0a0473686f7712045a6fc3ab', 0, 'h264,,', 604800000, 3, 1, 'node1:100', NULL, NULL, 0, 0, 0, 0, NULL, NULL, '\x0808120208041a036370752204683236342a076c69627832363432587468657265206973206e6f204750552c20736f2065766572797468696e672072756e7320696e20736f6674776172653a20746865206461656d6f6e2077617320737461727465642077697468202d2d67707573206e6f6e653a190a05612e6d703410d7d2011a076c69627832363420a001285a4a08736f6674776172655205108c83ca2a5801', 1798215841140, 1798215841186, 1798215841331, 1798820641331, 0, NULL, 0, NULL);
INSERT INTO public.jobs (seq, id, owner, request_id, request, priority, needs, retention, state, attempt, node, lease_until, retry_at, lost_leases, failures, most_pieces, publishing, progress, checkpoint, outcome, created_at, started_at, ended_at, expires_at, webhook_state, webhook_at, webhook_tries, webhook_error) OVERRIDING SYSTEM VALUE VALUES (2, '15ab84d239eac86d', '', NULL, '\x0a2c0a041202480112122f7372762f66696c6d732f6261642e6d70341a102f7372762f66696c6d732f622e6d7034', 0, 'h264,,', 604800000, 4, 1, 'node1:100', NULL, NULL, 0, 0, 0, 0, NULL, NULL, '\x080312094241445f494e5055541a2674686520696e707574206973206e6f74206120766964656f206f7220617564696f2066696c65', 1798215841389, 1798215841430, 1798215841462, 1798820641462, 0, NULL, 0, NULL);
INSERT INTO public.jobs (seq, id, owner, request_id, request, priority, needs, retention, state, attempt, node, lease_until, retry_at, lost_leases, failures, most_pieces, publishing, progress, checkpoint, outcome, created_at, started_at, ended_at, expires_at, webhook_state, webhook_at, webhook_tries, webhook_error) OVERRIDING SYSTEM VALUE VALUES (3, '8d489620807329cb', '', NULL, '\x0a2b0a041202480112112f7372762f66696c6d732f696e2e6d70341a102f7372762f66696c6d732f632e6d7034', 0, 'h264,,', 604800000, 5, 0, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, '\x0801120943414e43454c4c45441a15746865206a6f62207761732063616e63656c6c6564', 1798215842606, NULL, 1798215842638, 1798820642638, 0, NULL, 0, NULL);
INSERT INTO public.jobs (seq, id, owner, request_id, request, priority, needs, retention, state, attempt, node, lease_until, retry_at, lost_leases, failures, most_pieces, publishing, progress, checkpoint, outcome, created_at, started_at, ended_at, expires_at, webhook_state, webhook_at, webhook_tries, webhook_error) OVERRIDING SYSTEM VALUE VALUES (4, 'd80b81326c82a620', '', NULL, '\x0a2b0a041202480112112f7372762f66696c6d732f696e2e6d70341a102f7372762f66696c6d732f642e6d7034', 0, 'h264,,', 604800000, 1, 0, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, 1798215842659, NULL, NULL, NULL, 0, NULL, 0, NULL);
INSERT INTO public.schema_versions (version) VALUES (1);
SELECT pg_catalog.setval('public.jobs_seq_seq', 4, true);
ALTER TABLE ONLY public.job_counts
    ADD CONSTRAINT job_counts_pkey PRIMARY KEY (shard);
ALTER TABLE ONLY public.job_labels
    ADD CONSTRAINT job_labels_pkey PRIMARY KEY (id, label);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (version);
CREATE INDEX jobs_by_expiry ON public.jobs USING btree (expires_at) WHERE ((expires_at IS NOT NULL) AND (webhook_at IS NULL));
CREATE INDEX jobs_by_lane ON public.jobs USING btree (lane, priority DESC, seq) WHERE (lane IS NOT NULL);
CREATE INDEX jobs_by_owner ON public.jobs USING btree (owner, state, seq);
CREATE UNIQUE INDEX jobs_by_request ON public.jobs USING btree (owner, request_id) WHERE (request_id IS NOT NULL);
CREATE INDEX jobs_by_retry ON public.jobs USING btree (retry_at) WHERE (retry_at IS NOT NULL);
CREATE INDEX jobs_by_state ON public.jobs USING btree (state, seq);
CREATE INDEX jobs_by_webhook ON public.jobs USING btree (webhook_at) WHERE (webhook_at IS NOT NULL);
CREATE INDEX labels_by_owner ON public.job_labels USING btree (label, owner, state, seq);
CREATE INDEX labels_by_state ON public.job_labels USING btree (label, state, seq);
CREATE CONSTRAINT TRIGGER job_changed AFTER INSERT OR DELETE OR UPDATE OF state ON public.jobs DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.job_changed();
ALTER TABLE ONLY public.job_labels
    ADD CONSTRAINT job_labels_id_fkey FOREIGN KEY (id) REFERENCES public.jobs(id) ON DELETE CASCADE;
