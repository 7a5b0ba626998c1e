-- Artifact lineage. Only a node that had a pod moved anything: the others pass artifacts on, or have them from a cache.

CREATE VIEW history.artifacts AS
SELECT node.stream AS workflow_uid, node.namespace, node.workflow_name, node.run, node.superseded, node.id AS node_id,
       ledger.shown_text(node.namespace, node.plan -> 'name') AS node_name,
       ledger.shown_text(node.namespace, node.plan -> 'call') AS step,
       node.template, node.started_at, node.finished_at, side.access, moved.name, store.name AS store,
       place.endpoint, place.bucket, place.key,
       CASE WHEN place.bucket IS NULL THEN place.key
            ELSE store.name || '://' || concat_ws('/', regexp_replace(place.endpoint, '^\w+://|/+$', '', 'g'), place.bucket, place.key)
       END AS uri,
       (moved.artifact ->> 'size')::bigint AS size,
       moved.artifact ->> 'digest' AS digest,
       CASE WHEN side.access = 'wrote' THEN moved.artifact ->> 'gc' END AS deleted_on,
       CASE WHEN side.access = 'wrote' THEN moved.artifact ? 'deleted' END AS deleted
FROM ledger.visible_nodes AS node,
     (VALUES ('wrote', 'artifacts'), ('read', 'loaded')) AS side (access, field),
     jsonb_each(ledger.shown_json(node.namespace, node.status -> 'outputs' -> side.field)) AS moved (name, artifact),
     LATERAL (
         SELECT * FROM jsonb_each(moved.artifact -> 'location') WHERE key <> 'archive' LIMIT 1
     ) AS store (name, fields),
     LATERAL (
         -- A URL can hold credentials before its host, and in its query.
         SELECT regexp_replace(regexp_replace(coalesce(fields ->> 'endpoint', fields ->> 'url', fields ->> 'repo'),
                                              '^([^/@]*://)?[^/]*@', '\1'), '[?#].*', '')
     ) AS bare (url),
     LATERAL (
         SELECT CASE WHEN store.name IN ('s3', 'azure') THEN bare.url END,
                coalesce(fields ->> 'bucket', fields ->> 'container'),
                coalesce(fields ->> 'key', fields ->> 'blob', bare.url)
     ) AS place (endpoint, bucket, key)
WHERE node.status ? 'pod';

CALL ledger.describe('VIEW', 'artifacts', 'One row for each artifact that a finished step''s pod wrote or read.',
    'workflow_uid', 'The uid in history.workflows.',
    'namespace', 'The workflow''s namespace.',
    'workflow_name', 'The workflow''s name.',
    'run', 'The run of the workflow in which the step started.',
    'superseded', 'Whether a retry of the workflow has since taken the step out of it.',
    'node_id', 'With run, the row in history.nodes.',
    'node_name', 'The node''s full name.',
    'step', 'The name of the step, task or hook, with no loop item or attempt number.',
    'template', 'The template that it ran.',
    'started_at', 'When the node came into being. Filter by this for speed.',
    'finished_at', 'When the node reached its final phase.',
    'access', '"wrote" or "read".',
    'name', 'The artifact''s name in the template. An archived log is CONTAINER-logs.',
    'store', 's3, gcs, azure, artifactory, http, git or raw.',
    'endpoint', 'The server of an S3 or Azure store.',
    'bucket', 'The bucket, or Azure''s container.',
    'key', 'The key in the bucket, or else the URL without its credentials and query. NULL for raw data.',
    'uri', 'All of its place in one text, for joins: STORE://ENDPOINT/BUCKET/KEY, or else the URL.',
    'size', 'In bytes, as the pod reported it.',
    'digest', 'SHA-256 in hexadecimal, of the object as stored or of a folder''s list of checksums, as the pod reported it.',
    'deleted_on', 'For what was written and is still to be deleted: OnWorkflowCompletion or OnWorkflowDeletion.',
    'deleted', 'For what was written: whether artifactGC has deleted it.');
