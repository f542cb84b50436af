import json
from random import Random

import pytest

from midfold.masking import MASK, mask
from midfold.masking.syntax import MAX_DEPTH
from tests.masking.forms import ORDINARY, TEXTS, S


def cautious_dumps(value):
    """As the writers of Go, Java and PHP escape."""
    text = json.dumps(value)
    return text.translate({ord(c): f"\\u{ord(c):04x}" for c in "<>&='"} | {ord("/"): "\\/"})


def masked_inside_json(text, depth, dumps=json.dumps):
    for _ in range(depth):
        text = dumps({"log": text, "next": "kept"})
    text = mask(text)
    for _ in range(depth):
        document = json.loads(text)
        assert document["next"] == "kept"
        text = document["log"]
    return text


@pytest.mark.parametrize("text", TEXTS)
def test_a_credential_is_masked_however_it_was_encoded(text):
    masked = mask(text)
    assert S not in masked
    assert MASK in masked
    assert mask(masked) == masked
    for depth in range(1, MAX_DEPTH):
        assert masked_inside_json(text, depth) == masked
        assert S not in masked_inside_json(text, depth, cautious_dumps)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert [masked_inside_json(text, depth) for depth in range(3)] == [text] * 3


@pytest.mark.parametrize(
    "form",
    [
        "Server=db;Password=%s;Pooling=true",
        "grant_type=a&client_secret=%s&token=%s&scope=read",
        "postgres://app:%s@db/shop?owner=a@b.example",
        'db:\n  password: "%s"\n  host: db',
        '["app", "--password", "%s", "--port", "1"]',
        '{"password": "%s", "user": "ann"}',
        "Cookie: a=1; b=2\nHost: a".replace("a=1; b=2", "%s"),
        '{"password": "%s", "token": "%s"}',
        "login(user=ann, password=%s) failed",
    ],
)
def test_only_the_credential_goes(form):
    secret = f"sid={S}" if form.startswith("Cookie") else S
    assert mask(form.replace("%s", secret)) == form.replace("%s", MASK)


@pytest.mark.parametrize(
    ("form", "value", "masked"),
    [
        ('{"secrets": %s, "user": "ann"}', '{"a": ["}", {"b": 1}]}', f'"{MASK}"'),
        ("{'secrets': %s, 'user': 'ann'}", "{'a': \"it's\"}", f"'{MASK}'"),
        ("a:\n  secrets:%s\n  user: ann", "\n    db: x\n    b:\n      c: y", f" {MASK}"),
        ("[secrets]%s\n\n[app]\nuser = 'ann'", '\ndb = "x"\nmail = 1', f" {MASK}"),
        ("<secrets>%s</secrets><user>ann</user>", '<db a="b">x</db><c/>', MASK),
        ("map[secrets:%s user:ann]", "map[a:[x y] b:map[c:z]]", MASK),
    ],
)
def test_an_object_goes_whole_and_what_follows_it_stays(form, value, masked):
    assert [masked_inside_json(form % value, depth) for depth in range(3)] == [form % masked] * 3


def test_a_password_of_plain_letters_or_digits_is_masked():
    for text in ("password: sunshine", "PASSWORD=sunshine", "as ann with password: sunshine"):
        assert "sunshine" not in mask(text)
    assert json.loads(mask('{"password": 123456}')) == {"password": None}


def test_half_a_surrogate_pair_is_no_obstacle():
    assert mask(f"\ud83d password=\ud83d{S}") == f"\ud83d password={MASK}"


PIECES = [
    *("password", "token", "cookie", "--token", "value", "://a:", "<token>", "</", "Bearer ", "a1"),
    *("<secrets><a", "</secrets>", "[secrets]\na=", "secrets:map[a:", "secrets:[a "),
    *("=", ": ", "secrets", ":\n  a: ", *"\"\\' 1,{}[](\n@:&é"),
]


def jumbles(count):
    rng = Random(0)

    def text():
        return "".join(rng.choices(PIECES, k=rng.randrange(6)))

    for _ in range(count):
        document = {text(): rng.choice([text(), 1, [text(), {text(): text()}]]) for _ in range(2)}
        yield json.dumps(document, separators=rng.choice([(",", ":"), (", ", ": ")]))


def test_masking_never_breaks_json():
    for document in jumbles(3000):
        assert isinstance(json.loads(mask(document)), dict), document
