-- Format 1. Every release keeps `sinter_meta.format`, so that an older one can refuse clearly.
CREATE TABLE sinter_meta (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    format integer NOT NULL,
    key_id bytea NOT NULL,
    announced bigint NOT NULL DEFAULT 0
);

-- A host renews one row, and that keeps all its leases. Deleting the row frees them.
CREATE TABLE sinter_hosts (
    id bigint PRIMARY KEY,
    serving boolean NOT NULL,
    expires timestamptz NOT NULL
);

CREATE TABLE sinter_roots (
    name text COLLATE "C" PRIMARY KEY,
    running boolean, -- null while it has no rows
    builds bytea NOT NULL DEFAULT '',
    holder bigint REFERENCES sinter_hosts ON DELETE SET NULL,
    epoch bigint NOT NULL DEFAULT 0, -- counts leases
    commits bigint NOT NULL DEFAULT 0 -- counts the commits of this lease
) WITH (fillfactor = 50);
CREATE INDEX ON sinter_roots (holder) WHERE holder IS NOT NULL;
CREATE INDEX ON sinter_roots (name) WHERE running;

CREATE TABLE sinter_rows (key bytea PRIMARY KEY, value bytea NOT NULL);
-- Ciphertext does not compress.
ALTER TABLE sinter_rows ALTER value SET STORAGE EXTERNAL;

CREATE TABLE sinter_announcements (position bigint PRIMARY KEY, value bytea NOT NULL);

CREATE TABLE sinter_components (digest bytea PRIMARY KEY, bytes bytea NOT NULL, kept timestamptz NOT NULL);
ALTER TABLE sinter_components ALTER bytes SET STORAGE EXTERNAL;

-- Requests on their way to the holder of a root's lease, and its replies.
CREATE TABLE sinter_inbox (
    id bigint PRIMARY KEY,
    root text COLLATE "C" NOT NULL,
    request bytea NOT NULL,
    reply bytea,
    expires timestamptz NOT NULL
);
CREATE INDEX ON sinter_inbox (expires);

-- A whole commit as one statement: it costs one round trip, and a host that is paused holds no lock.
-- Returns the roots whose lease is lost, and then writes nothing.
CREATE FUNCTION sinter_commit(
    host_id bigint, roots text[], epochs bigint[], counts bigint[], are_running boolean[], root_builds bytea[],
    range_starts bytea[], range_ends bytea[], deleted_keys bytea[], put_keys bytea[], put_values bytea[],
    announcements bytea[], announcements_kept bigint, message_ids bigint[], replies bytea[], signals text[]
) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    lost text[];
    last bigint;
BEGIN
    PERFORM FROM sinter_roots WHERE name = ANY (roots) ORDER BY name FOR NO KEY UPDATE;
    SELECT array_agg(given.name) INTO lost FROM unnest(roots, epochs) AS given (name, epoch)
    WHERE NOT EXISTS (
        SELECT FROM sinter_roots r WHERE r.name = given.name AND r.epoch = given.epoch AND r.holder = host_id
    );
    IF lost IS NOT NULL THEN
        RETURN lost;
    END IF;

    UPDATE sinter_roots r
    SET commits = r.commits + 1,
        running = coalesce(given.running, r.running),
        builds = coalesce(given.builds, r.builds)
    FROM unnest(roots, counts, are_running, root_builds) AS given (name, commits, running, builds)
    WHERE r.name = given.name AND r.commits = given.commits;
    IF NOT FOUND THEN
        RETURN '{}'; -- An earlier attempt was stored, and only its acknowledgement was lost.
    END IF;

    FOR i IN 1..cardinality(range_starts) LOOP
        DELETE FROM sinter_rows WHERE key >= range_starts[i] AND key < range_ends[i];
    END LOOP;
    IF cardinality(deleted_keys) > 0 THEN
        DELETE FROM sinter_rows WHERE key = ANY (deleted_keys);
    END IF;
    INSERT INTO sinter_rows SELECT * FROM unnest(put_keys, put_values)
    ON CONFLICT (key) DO UPDATE SET value = excluded.value;
    IF false = ANY (are_running) THEN
        UPDATE sinter_roots SET running = NULL WHERE name = ANY (roots) AND NOT running AND (
            SELECT key FROM sinter_rows
            WHERE key >= convert_to(name, 'UTF8') || '\x00'::bytea AND key < convert_to(name, 'UTF8') || '\x01'::bytea
            ORDER BY key LIMIT 1
        ) IS NULL;
    END IF;

    IF cardinality(message_ids) > 0 THEN
        UPDATE sinter_inbox SET reply = given.reply, request = ''
        FROM unnest(message_ids, replies) AS given (id, reply) WHERE sinter_inbox.id = given.id;
    END IF;

    IF cardinality(announcements) > 0 THEN
        -- The counter stays locked until the commit, so positions become visible in order.
        UPDATE sinter_meta SET announced = announced + cardinality(announcements) RETURNING announced INTO last;
        INSERT INTO sinter_announcements
        SELECT last - cardinality(announcements) + given.number, given.value
        FROM unnest(announcements) WITH ORDINALITY AS given (value, number);
        DELETE FROM sinter_announcements WHERE position <= last - announcements_kept;
    END IF;

    PERFORM pg_notify('sinter', signal) FROM unnest(signals) AS signal;
    RETURN '{}';
END
$$;
