-- Stored values as a reader gets them. Whatever a step wrote, none of this fails, and nothing that it gives
-- can drive a terminal: a control character other than tab and newline, or a byte that is not UTF-8, reads \xNN.

CREATE FUNCTION ledger.escape_bytes(body bytea) RETURNS text LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN (
    SELECT coalesce(string_agg(
        CASE WHEN length(run[1]) > 2 OR run[1] ~ '^(0[9a]|[2-6].|7[^f])' THEN convert_from(decode(run[1], 'hex'), 'UTF8')
             ELSE '\x' || run[1] END,
        '' ORDER BY place), '')
    -- Each match, in hexadecimal, is a run of printable UTF-8 or else one byte.
    FROM regexp_matches(encode(body, 'hex'), '
        (?: 0[9a] | [2-6]. | 7[^f]
          | c2[ab]. | (?: c[3-9a-f] | d. ) [89ab].
          | (?: e0[ab]. | ed[89]. | e[1-9abcef][89ab]. ) [89ab].
          | (?: f0[9ab]. | f[123][89ab]. | f48. ) [89ab]. [89ab].
        )+ | ..', 'gx') WITH ORDINALITY AS runs (run, place)
);

-- The same for the text of a JSON document, which jsonb can then hold.
CREATE FUNCTION ledger.escape_json(document text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET standard_conforming_strings = on AS $$
DECLARE
    control text;
BEGIN
    document := replace(document, '\\', '\u005c');  -- from here on, each backslash begins an escape
    document := replace(replace(replace(document, '\b', '\u0008'), '\f', '\u000c'), '\r', '\u000d');
    document := regexp_replace(document, '\\u00(0[^9a]|1.|7f)', '\\u005cx\1', 'g');
    document := regexp_replace(document, '\\u00([89].)', '\\u005cxc2\\u005cx\1', 'g');
    -- Half of a surrogate pair is how Python holds a byte that is not UTF-8. A capital D sets whole pairs aside,
    -- since a look-behind would take quadratic time.
    document := regexp_replace(document, '\\ud([89ab]..)\\ud([c-f]..)', '\\uD\1\\uD\2', 'g');
    document := regexp_replace(document, '\\udc([89a-f].)', '\\u005cx\1', 'g');
    document := regexp_replace(document, '\\ud[89a-f]..', '\\ufffd', 'g');
    FOR control IN SELECT DISTINCT hit[1] FROM regexp_matches(document, '[\x7f-\x9f]', 'g') AS hit LOOP
        document := replace(document, control,
                            regexp_replace(encode(convert_to(control, 'UTF8'), 'hex'), '..', '\\u005cx\&', 'g'));
    END LOOP;
    RETURN document;
END $$;

-- Puts each blob in the place of its reference. It works on the JSON's text in one pass, so that no nesting is
-- too deep for it, and so that a value which only looks like a reference is never followed.
CREATE FUNCTION ledger.resolve(namespace text, value jsonb) RETURNS jsonb
LANGUAGE sql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (
    SELECT string_agg(
        ledger.escape_json(piece.before) || CASE
            WHEN piece.reference IS NULL THEN ''
            WHEN blob.body IS NULL THEN 'null'
            WHEN piece.reference[1] = 'text' THEN to_json(ledger.escape_bytes(blob.body))::text
            ELSE ledger.escape_json(convert_from(blob.body, 'UTF8'))
        END, '' ORDER BY piece.place)::jsonb
    FROM ROWS FROM (
        regexp_split_to_table(value::text, '\{"\$(?:text|json)": "[0-9a-f]{64}"\}'),
        regexp_matches(value::text, '\{"\$(text|json)": "([0-9a-f]{64})"\}', 'g')
    ) WITH ORDINALITY AS piece (before, reference, place)
    LEFT JOIN LATERAL (
        SELECT body FROM ledger.blobs
        WHERE blobs.namespace = resolve.namespace AND hash = decode(piece.reference[2], 'hex')
          AND coalesce(blobs.namespace = ANY ((SELECT ledger.visible_namespaces())::text[]), true)
        LIMIT 1
    ) AS blob ON true
);

-- The planner inlines these two, so an ordinary value costs one pattern match.
CREATE FUNCTION ledger.shown_json(namespace text, value jsonb) RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN value::text ~ '\{"\$|\\[ubfr]|[\x7f-\x9f]' THEN ledger.resolve(namespace, value) ELSE value END;

CREATE FUNCTION ledger.shown_text(namespace text, value jsonb) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN jsonb_typeof(value) = 'string' AND value #>> '{}' !~ '[\x01-\x08\x0b-\x1f\x7f-\x9f]' THEN value #>> '{}'
            ELSE ledger.resolve(namespace, value) #>> '{}' END;

-- A Kubernetes quantity, such as 250m or 1.5Gi, as a number. NULL for anything else.
CREATE FUNCTION ledger.quantity(amount text) RETURNS double precision LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN coalesce(octet_length(amount), 41) > 40 THEN NULL
    -- The commonest spellings, without the cost of a pattern.
    WHEN ltrim(amount, '0123456789') = 'm' THEN nullif(left(amount, -1), '')::float8 / 1000
    WHEN ltrim(amount, '0123456789') = '' THEN nullif(amount, '')::float8
    WHEN amount ~ '^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$' THEN amount::float8
    WHEN amount ~ '^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)[mun]$'
        THEN left(amount, -1)::float8 / 1000::float8 ^ strpos('mun', right(amount, 1))
    WHEN amount ~ '^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)[KMGTPE]i$'
        THEN left(amount, -2)::float8 * 1024::float8 ^ strpos('KMGTPE', left(right(amount, 2), 1))
    WHEN amount ~ '^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)[kMGTPE]$'
        THEN left(amount, -1)::float8 * 1000::float8 ^ strpos('kMGTPE', right(amount, 1))
END;

-- The cluster's times are whole seconds from another clock, so a short span can come out below zero.
CREATE FUNCTION ledger.seconds(since timestamptz, until timestamptz) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN float8larger(date_part('epoch', until - since), 0);
