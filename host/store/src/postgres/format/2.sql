-- Format 2 has newer records in its rows, so it keeps out the hosts of older releases, also those that already run.
-- They can neither join nor renew their leases, and thus stop calling providers before another host takes over.
ALTER TABLE sinter_hosts ADD format integer NOT NULL DEFAULT 1;

CREATE FUNCTION sinter_refuse_older() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.format < (SELECT format FROM sinter_meta) THEN
        RAISE insufficient_privilege
        USING MESSAGE = 'a newer release of sinter has upgraded it, so this host takes no more work: upgrade sinter';
    END IF;
    RETURN NEW;
END
$$;

CREATE TRIGGER refuse_older BEFORE INSERT OR UPDATE ON sinter_hosts
FOR EACH ROW EXECUTE FUNCTION sinter_refuse_older();
