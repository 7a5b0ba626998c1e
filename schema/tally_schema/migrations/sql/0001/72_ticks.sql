-- CronWorkflows. None of this is a projection: a rebuild keeps it. The structs are in tally_ledger.ticks.

CREATE TABLE ledger.crons (
    namespace text NOT NULL,
    name text NOT NULL,
    shard smallint NOT NULL,
    state jsonb NOT NULL,
    PRIMARY KEY (namespace, name)
) WITH (fillfactor = 50);

-- The key is what a workflow's name is made of, so it holds across objects of the same name.
CREATE TABLE ledger.ticks (
    namespace text NOT NULL,
    name text NOT NULL,
    scheduled_at timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    cron_uid uuid NOT NULL,
    workflow_uid uuid,
    at_once integer NOT NULL CHECK (at_once > 0),
    outcome text NOT NULL CHECK (outcome IN ('queued', 'starting', 'ran', 'skipped', 'missed', 'failed')),
    reason text NOT NULL DEFAULT '',
    source text NOT NULL,
    actor text,
    PRIMARY KEY (namespace, name, scheduled_at)
);
CREATE INDEX ON ledger.ticks (namespace, name, scheduled_at) WHERE outcome IN ('queued', 'starting');
CREATE INDEX ON ledger.ticks (recorded_at);

CREATE INDEX ON ledger.workflows (namespace, (labels ->> 'workflows.argoproj.io/cron-workflow'))
WHERE finished_at IS NULL AND labels ? 'workflows.argoproj.io/cron-workflow';

-- Gives 'committed', 'fenced' or 'conflict'. The fence is that of ledger.append.
CREATE FUNCTION ledger.commit_ticks(space text, cron text, its_shard smallint, its_epoch bigint, new_state jsonb,
                                    decided jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM ledger.leases WHERE (shard, epoch) = (its_shard, its_epoch) FOR SHARE;
    IF NOT FOUND THEN
        RETURN 'fenced';
    ELSIF new_state -> 'version' = '1' THEN
        INSERT INTO ledger.crons VALUES (space, cron, its_shard, new_state) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE ledger.crons SET state = new_state
        WHERE (namespace, name) = (space, cron) AND (state -> 'version')::bigint + 1 = (new_state -> 'version')::bigint;
    END IF;
    IF NOT FOUND THEN
        RETURN 'conflict';
    END IF;

    INSERT INTO ledger.ticks AS tick (namespace, name, scheduled_at, cron_uid, workflow_uid, at_once, outcome, reason, source)
    SELECT space, cron, to_timestamp(at), (new_state ->> 'uid')::uuid, workflow_uid, coalesce(at_once, 1), outcome,
           coalesce(reason, ''), coalesce(source, 'schedule')
    FROM jsonb_to_recordset(decided) AS d (at bigint, workflow_uid uuid, at_once integer, outcome text, reason text, source text)
    ORDER BY at
    ON CONFLICT (namespace, name, scheduled_at) DO UPDATE
    SET (recorded_at, cron_uid, workflow_uid, outcome, reason) =
        (excluded.recorded_at, excluded.cron_uid, excluded.workflow_uid, excluded.outcome, excluded.reason)
    WHERE tick.outcome <> 'ran'
      AND (tick.outcome <> 'queued' OR excluded.outcome = 'starting' OR excluded.source = tick.source);
    RETURN 'committed';
END $$;

CREATE FUNCTION ledger.retire_cron(space text, cron text, its_shard smallint, its_epoch bigint, uid uuid)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM ledger.leases WHERE (shard, epoch) = (its_shard, its_epoch) FOR SHARE;
    IF NOT FOUND THEN
        RETURN 'fenced';
    END IF;
    DELETE FROM ledger.crons WHERE (namespace, name) = (space, cron) AND (state ->> 'uid')::uuid = uid;
    UPDATE ledger.ticks AS tick SET outcome = 'ran', reason = '', workflow_uid = workflow.stream
    FROM ledger.workflows AS workflow
    WHERE (tick.namespace, tick.name, tick.cron_uid, tick.outcome) = (space, cron, uid, 'starting')
      AND (workflow.namespace, workflow.name) = (space, cron || '-' || extract(epoch FROM tick.scheduled_at)::bigint);
    UPDATE ledger.ticks SET outcome = 'skipped', reason = 'the CronWorkflow was deleted', recorded_at = clock_timestamp()
    WHERE (namespace, name, cron_uid) = (space, cron, uid) AND outcome IN ('queued', 'starting');
    RETURN 'committed';
END $$;

-- A backfill. Queues those of the ticks that have no workflow and are not queued, and gives their times.
CREATE FUNCTION ledger.queue_ticks(space text, cron text, uid uuid, times bigint[], most integer) RETURNS SETOF bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    INSERT INTO ledger.ticks AS tick (namespace, name, scheduled_at, cron_uid, at_once, outcome, source, actor)
    SELECT space, cron, to_timestamp(at), uid, most, 'queued', 'backfill', 'login:' || session_user
    FROM unnest(times) AS at
    ORDER BY at
    ON CONFLICT (namespace, name, scheduled_at) DO UPDATE
    SET (recorded_at, cron_uid, at_once, outcome, reason, source, actor) =
        (excluded.recorded_at, excluded.cron_uid, excluded.at_once, 'queued', '', 'backfill', excluded.actor)
    WHERE tick.outcome IN ('skipped', 'missed', 'failed') OR (tick.outcome = 'queued' AND tick.cron_uid <> excluded.cron_uid)
    RETURNING extract(epoch FROM scheduled_at)::bigint;
END;

CREATE FUNCTION ledger.cancel_ticks(space text, cron text, earliest bigint, latest bigint) RETURNS SETOF bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    UPDATE ledger.ticks SET outcome = 'skipped', reason = 'cancelled by login:' || session_user, recorded_at = clock_timestamp()
    WHERE (namespace, name, outcome) = (space, cron, 'queued')
      AND scheduled_at BETWEEN to_timestamp(earliest) AND to_timestamp(latest)
    RETURNING extract(epoch FROM scheduled_at)::bigint;
END;

CREATE VIEW ledger.visible_ticks WITH (security_barrier) AS
SELECT * FROM ledger.ticks
WHERE coalesce(namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true);

CREATE VIEW history.cron_ticks AS
SELECT namespace, name AS cron_workflow, cron_uid AS cron_workflow_uid, scheduled_at, outcome, reason, source, actor,
       recorded_at,
       CASE outcome WHEN 'ran' THEN name || '-' || extract(epoch FROM scheduled_at)::bigint END AS workflow_name,
       workflow_uid
FROM ledger.visible_ticks;

CALL ledger.describe('VIEW', 'cron_ticks', 'One row per time at which a CronWorkflow was due, with what came of it.',
    'namespace', 'The Kubernetes namespace of the CronWorkflow.',
    'cron_workflow', 'The name of the CronWorkflow.',
    'cron_workflow_uid', 'Its UID, which tells apart objects that had the same name.',
    'scheduled_at', 'When the tick was due.',
    'outcome', 'ran, skipped, missed, or failed if no workflow could be made. Until then, queued or starting.',
    'reason', 'Why it was skipped or missed, or failed.',
    'source', 'schedule, catch-up or backfill.',
    'actor', 'Who asked for the backfill.',
    'recorded_at', 'When it got this outcome. Retention counts from here.',
    'workflow_name', 'The name of its workflow, if it ran.',
    'workflow_uid', 'The uid of that workflow in history.workflows.');
