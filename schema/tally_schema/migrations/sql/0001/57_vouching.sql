-- The server acts for people who have no login of their own. Only a role that may insert this column can name
-- one, and its own login stays in the actor: "user:ada via login:server".
ALTER TABLE ledger.mailbox ADD COLUMN on_behalf_of text;

CREATE FUNCTION ledger.vouch_for_mail() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.actor := 'user:' || NEW.on_behalf_of || ' via ' || NEW.actor;
    RETURN NEW;
END $$;
-- Triggers fire in the order of their names, so this one follows sign_mail.
CREATE TRIGGER vouch_for_mail BEFORE INSERT ON ledger.mailbox
FOR EACH ROW WHEN (NEW.on_behalf_of IS NOT NULL) EXECUTE FUNCTION ledger.vouch_for_mail();
