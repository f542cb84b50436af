import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midfold.agent.masking import MASK, mask, masked_store
from midfold.traces.store import open_spans
from tests.agent.shop import span

SECRET = "Zq7hunter2hunter2Xy9"
LEAKS = [
    {"http.request.header.authorization": [f"Bearer {SECRET}"]},
    {"http.request.header.cookie": f"theme=dark; session={SECRET}"},
    {"X-Api-Key": SECRET},
    *({key: SECRET} for key in ("app.secret_key_base", "llm.api_keys", "db.pass", "x-auth")),
    {"headers": [{"name": "Authorization", "value": f"Basic {SECRET}"}]},
    {"headers": json.dumps([["x-api-key", SECRET]])},
    {"headers": repr({"Authorization": f"Basic {SECRET}".encode()})},
    {"command": f"mysql --password {SECRET} shop"},
    {"url": f"postgres://app:p@{SECRET}@db/shop"},
    {"db.password": f'with "quotes" and {SECRET}'},
    {"url.full": f"https://api.example/v1?key={SECRET}&page=2"},
    {"db.connection_string": f"postgres://app:{SECRET}@db/shop"},
    {"db.connection_string": f"Server=db;Password={SECRET};Pooling=true"},
    {"input.value": json.dumps({"config": {"access_token": SECRET}})},
    {"input.value": repr({"client_secret": SECRET})},
    {"code": f'client = OpenAI(api_key="{SECRET}")'},
    {"log": f"GET /\nAuthorization: Basic {SECRET}\nHost: a"},
    {"note": f"use sk-proj-{SECRET} please"},
    {"note": f"-----BEGIN RSA PRIVATE KEY-----\nMIIE\n{SECRET}\n-----END RSA PRIVATE KEY-----"},
]


@pytest.mark.parametrize("attributes", LEAKS)
def test_a_credential_is_masked_and_json_stays_json(attributes):
    masked = mask(json.dumps(attributes))
    assert SECRET not in masked
    assert MASK in json.dumps(list(json.loads(masked).values()))


def test_the_store_masks_as_python_does(tmp_path):
    spans = [
        span("t", str(n), None, "n", "s", n, 1, attributes=each) for n, each in enumerate(LEAKS)
    ]
    with open_spans(tmp_path) as store:
        store.add(spans, source="test")
        expected = [mask(each.attributes) for each in store.find()]
        assert [each.attributes for each in masked_store(store).find()] == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"gen_ai.usage.input_tokens": 120, "llm.token_count.prompt": 7, "max_tokens": "64"}',
        '{"gen_ai.server.time_to_first_token": 0.42, "eos_token": 2}',
        '{"fields": ["token", "name"], "plan": "Basic subscription"}',
        "invalid token: expired at noon",
        "task-management-service-production called https://shop.example:8080/a@b",
    ],
)
def test_ordinary_values_stay(text):
    assert mask(text) == text


PIECES = [
    "password",
    "token",
    "cookie",
    "=",
    ": ",
    '"',
    "\\",
    "'",
    " ",
    "1",
    "abcd",
    ",",
    "}",
    "\n",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(st.lists(st.dictionaries(TEXTS, TEXTS | st.integers() | st.lists(TEXTS)), min_size=10))
def test_masking_never_breaks_json(documents):
    for document in documents:
        assert isinstance(json.loads(mask(json.dumps(document, separators=(",", ":")))), dict)
