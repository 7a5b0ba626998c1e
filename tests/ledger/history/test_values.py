"""Whatever a step writes, the views give it as text that is safe to print."""

import hashlib
import json
import random
import re
import unicodedata

from tests.support.history import Play, Writer, ask, connected, login
from tests.support.manifests import call, shell, spec, steps
from tests.support.world import Outcome

VALUES = [
    "nul \0 inside",
    b"latin-1 \xe9, cut \xe2\x82, overlong \xc0\xaf, half \xed\xa0\x80".decode(errors="surrogateescape"),
    '\'; DROP TABLE ledger.events; -- "quoted" \\u0000 \\b \\',
    "\x1b]0;title\x07 \x1b[2J \r \x08 \x7f \x9b31m",
    "tab\t, newline\n, é € 😀",
    '{"$text": "' + "0" * 64 + '"}',
    "large \x1b " + "é" * 3000,
]


def shown(text):
    def spelled(character):
        if "\udc80" <= character <= "\udcff":
            return f"\\x{ord(character) - 0xDC00:02x}"
        control = unicodedata.category(character) == "Cc" and character not in "\t\n"
        return "".join(f"\\x{byte:02x}" for byte in character.encode()) if control else character

    return "".join(map(spelled, text))


def texts_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return [text for item in value for text in texts_in(item)]
    return [value] if isinstance(value, str) else []


def passing_on(value):
    """One step writes the value as a result and a global output, and the next takes it in."""
    outputs = {"parameters": [{"name": "out", "globalName": "out", "valueFrom": {"path": "/out"}}]}
    arguments = {"x": "{{steps.write.outputs.parameters.out}}", "y": "{{steps.write.outputs.result}}"}
    workflow = spec(
        steps(call("write", "write"), call("read", "read", arguments=arguments)),
        shell("write", outputs=outputs),
        {"name": "read", "suspend": {}, "inputs": {"parameters": [{"name": "x"}, {"name": "y"}]}},
    )
    return Play(workflow, lambda *_: Outcome(result=value, parameters={"out": value})).advance()


async def test_hostile_outputs_break_no_commit_and_no_view(database, database_url):
    plays = [passing_on(value) for value in VALUES]
    await Writer(database).save(*plays)
    async with connected(await login(database_url, "read", ["default"])) as reader:
        for play, value in zip(plays, VALUES, strict=True):
            rows = await reader.fetch(
                "SELECT inputs, outputs, result FROM history.nodes WHERE workflow_uid = $1"
                " AND step IS NOT NULL ORDER BY seq",
                play.uid,
            )
            safe = shown(value)
            assert list(map(tuple, rows)) == [({}, {"out": safe}, safe), ({"x": safe, "y": safe}, {}, None)]
            query = "SELECT outputs FROM history.workflows WHERE uid = $1"
            assert await reader.fetchval(query, play.uid) == {"out": safe}
            query = "SELECT data ->> 'value' FROM history.events WHERE workflow_uid = $1 AND type = $2"
            assert await reader.fetchval(query, play.uid, "OutputPublished") == safe

        for source in (
            *(f"history.{view}" for view in ("workflows", "nodes", "attempts", "events", "waits")),
            "history.workflows, history.nodes_at(uid, now())",
            "history.workflows, history.critical_path(uid)",
        ):
            texts = texts_in([tuple(row) for row in await reader.fetch(f"SELECT * FROM {source}")])
            assert texts
            assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", "".join(texts)), source


async def test_any_bytes_and_any_keys_are_spelled_out(database_url):
    chance = random.Random(0)
    pieces = [
        *(bytes([byte]) for byte in range(256)),
        *(each.encode() for each in "é€😀\ud7ff\U0010ffff\x85\xa0"),
    ]
    pieces += [b"\\", b"u0000", b"ud83d", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe0\x80\x80", b'"'] * 10
    bodies = [b"".join(chance.choices(pieces, k=chance.randint(0, 12))) for _ in range(1000)]
    texts = [body.decode(errors="surrogateescape") for body in bodies]

    query = "SELECT ledger.escape_bytes(body) FROM unnest($1::bytea[]) AS body"
    assert await ask(database_url, query, bodies) == [(shown(text),) for text in texts]
    query = "SELECT ledger.escape_json(document)::jsonb FROM unnest($1::text[]) AS document"
    documents = [json.dumps({text: 1}) for text in (*texts, "\ud800 \udfff \ud83d\ude80")]
    expected = [*map(shown, texts), "\ufffd \ufffd 🚀"]
    assert await ask(database_url, query, documents) == [({key: 1},) for key in expected]


async def test_a_large_mapping_of_bad_bytes_is_read_in_reasonable_time(database_url):
    """In quadratic time this would outlast the test's own time limit."""
    query = "SELECT ledger.escape_json($1)::jsonb"
    assert await ask(database_url, query, json.dumps("ab\udc80" * 100_000)) == [("ab\\x80" * 100_000,)]


async def test_a_mapping_that_looks_like_a_reference_is_not_followed(database, database_url):
    secret = "secret " * 1000
    lookalike = {"$text": hashlib.sha256(secret.encode()).hexdigest()}
    play = Play({"metadata": {"annotations": lookalike}, "spec": spec(shell("work"))})
    await Writer(database).save(passing_on(secret), play)
    query = "SELECT data -> 'annotations' FROM history.events WHERE workflow_uid = $1"
    assert await ask(database_url, query, play.uid) == [(lookalike,)]


async def test_quantities_become_numbers_and_nonsense_becomes_null(database_url):
    amounts = {"2": 2, "250m": 0.25, ".5": 0.5, "1.5Gi": 1.5 * 2**30, "3k": 3000, "1E": 1e18, "12e6": 12e6}
    amounts |= dict.fromkeys(["", "lots", "1e999", "9" * 400, "NaN", "1.2.3Mi", "Mi", "m", "٣"])
    query = "SELECT amount, ledger.quantity(amount) FROM unnest($1::text[]) AS amount"
    assert dict(await ask(database_url, query, list(amounts))) == amounts
