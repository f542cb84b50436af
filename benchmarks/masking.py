"""What masking hides, what it spoils, and how its time grows.

python benchmarks/masking.py growth
python benchmarks/masking.py data FOLDER           prints each masked place in the files there
python benchmarks/masking.py scanner DETECT_SECRETS   the path of that program
"""

import base64
import gzip
import json
import re
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import duckdb

from midfold.masking import MASK, mask

HOSTILE = [
    *("-", "\\", '"', " ", "a:", "://a:", "sk-", "eyJ", "<token>", "<token ", "mysql ", "password"),
    *("password=", 'password="', '"token":["a",', "curl -u ", "cookie: a=", "\n ", "name: token\n"),
    *('"secrets":{', '"secrets":{"a":"b",', "token: {'a': [", '"password: ', "secrets:\n  a: b\n"),
    *('"token":{"token":{"a":1}', "token={a,", "token=[a ", '"token":{a'),
    *("<secrets><a", "<token><a></token><secrets><a>", "[secrets]\na=", "secrets:map[a:"),
    "eyJ-AK" + "IA" + "A" * 16 + "-",
    *("sk-a ghp_", "://a:b@/", "<token>://a:", "token: a_", "-----BEGIN PRIVATE " + "KEY-----"),
]
PLACES = ["%s", "result:\n%s\n", "value=%s", 'api_key = "%s"', '{"password": "%s"}']


def growth():
    mask("password=x")
    for piece in HOSTILE:
        seconds = []
        for size in (50_000, 400_000):
            text, start = "password=x " + piece * (size // len(piece)), time.process_time()
            mask(text)
            seconds.append(time.process_time() - start)
        print(f"{piece!r:32} {seconds[1]:.3f} s, {seconds[1] / seconds[0]:.1f}× for 8× the text")


def data(folder):
    size = places = 0
    for path in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
        for text in _texts(path):
            size += len(text)
            masked = mask(text)
            for found in re.finditer(re.escape(MASK), masked) if masked != text else ():
                places += 1
                print(path.name[:20], repr(masked[max(found.start() - 50, 0) : found.end() + 10]))
    print(f"{places} places masked in {size:,} characters")


def _texts(path):
    if path.suffix == ".parquet":
        rows = duckdb.read_parquet(str(path)).fetchall()
        return ["\n".join({value for row in rows for value in row if isinstance(value, str)})]
    content = path.read_bytes()
    return [(gzip.decompress(content) if path.suffix == ".gz" else content).decode(errors="ignore")]


def made_up_keys(rng):
    """In the shapes that their issuers use, whether or not our rules know them."""

    def some(count, letters=string.ascii_letters + string.digits):
        return "".join(rng.choices(letters, k=count))

    def encoded(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    hexes, capitals = "0123456789abcdef", string.ascii_uppercase + "234567"
    return {
        "Artifactory": "AK" + "Cp" + some(69),
        "AWS": "AK" + "IA" + some(16, capitals),
        "Azure storage": "Account" + f"Key={some(86)}==",
        "Discord": f"M{some(25)}.{some(6)}.{some(38)}",
        "GitHub": "gh" + "p_" + some(36),
        "GitLab": "gl" + "pat-" + some(20),
        "JWT": f"{encoded({'alg': 'HS256'})}.{encoded({'sub': some(8)})}.{some(43)}",
        "Mailchimp": some(32, hexes) + "-us" + "12",
        "npm": "//registry.example/:_auth" + "Token=np" + "m_" + some(36),
        "OpenAI": "sk" + f"-{some(20)}T3Bl" + f"bkFJ{some(20)}",
        "private key": "-----BEGIN RSA PRIVATE "
        + f"KEY-----\n{some(64)}\n-----END RSA PRIVATE KEY-----",
        "SendGrid": "SG" + f".{some(22)}.{some(43)}",
        "Slack": "xo" + f"xb-{some(12, string.digits)}-{some(12, string.digits)}-{some(24)}",
        "Square": "sq0" + "csp-" + some(43),
        "Stripe": "sk" + "_live_" + some(24),
        "Twilio": "S" + "K" + some(32, hexes),
        "URL": f"https://app:{some(20)}@db.example/",
        "no shape": some(24),
    }


def scanner(program):
    rng, texts = Random(0), {}
    for place in PLACES:
        for _ in range(5):
            for kind, key in made_up_keys(rng).items():
                texts[f"{len(texts)}.txt"] = kind, key, place % key
    with tempfile.TemporaryDirectory() as folder:
        for name, (_, _, text) in texts.items():
            Path(folder, name).write_text(text)
        command = [program, "scan", "--all-files", "--no-verify", "."]
        flagged = json.loads(subprocess.check_output(command, cwd=folder))["results"]
    tally = {}
    for name, (kind, key, text) in texts.items():
        core = max(re.findall("[A-Za-z0-9]+", key), key=len)
        tally.setdefault((name in flagged, core not in mask(text)), []).append(kind)
    for (is_flagged, is_masked), kinds in sorted(tally.items()):
        print(f"flagged={is_flagged} masked={is_masked}: {len(kinds)}", sorted(set(kinds)))


if __name__ == "__main__":
    {"growth": growth, "data": data, "scanner": scanner}[sys.argv[1]](*sys.argv[2:])
