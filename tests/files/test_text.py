import io

import pytest

from midfold.files.problems import Unreadable
from midfold.files.text import decode

WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


def text_of(data, **options):
    return decode(io.BytesIO(data), **options).read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE])
@pytest.mark.parametrize("word", ["plain", "°", "ÄÖÜ", "Zoë’s “€5”", "±§¶¤" * 9])
def test_short_texts(encoding, word):
    for text in (f"SELECT '{word}'", f'{{"name": "{word}"}}\n'):
        assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
def test_text_that_is_nearly_all_japanese(encoding):
    text = '{"name": "' + "日本語の😀テキスト" * 20_000 + '"}'
    assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("place", [1023, 1024, 2047, 65_535, 3_000_000])
def test_the_first_letter_that_is_not_ascii_may_come_anywhere(encoding, place):
    text = "x" * place + "é café\n" * 3
    assert text_of(text.encode(encoding)) == text


def test_a_coloured_log():
    text = "\x1b[31mERROR\x1b[0m café\n" * 50
    assert text_of(text.encode()) == text


def test_bytes_that_break_the_encoding_are_reported_once_and_the_rest_is_read():
    data, reasons = "café\n".encode() * 1000 + b"\xe9 \xe9 " + "où".encode(), []
    assert text_of(data, skip=reasons.append).endswith("café\n� � où")
    assert len(reasons) == 1 and "utf-8" in reasons[0]
    with pytest.raises(Unreadable, match="not utf-8"):
        text_of(data)


def test_a_file_cut_inside_a_character():
    assert text_of("café 日本".encode()[:-1]) == "café 日�"
