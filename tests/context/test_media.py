"""What files and recordings count as, and a provider's limits on them."""

import base64
import io
import struct
import wave
import zlib
from itertools import pairwise

import pytest

from midfold import Session
from midfold.formats.media import AUDIO_TOKENS_A_SECOND, PAGE_TOKENS, measure
from tests.context.histories import reply, tool_step, user
from tests.context.provider_histories import block, inline, text
from tests.context.provider_loop import send
from tests.support.provider import Provider

PAGES = b"<</Type /Page/Parent 2 0 R>>" * 7
TREE = b"<</Type/Outlines/Count 90>><</Kids[3 0 R]/Count 7/Type/Pages>>"


def encoded(data):
    return base64.b64encode(data).decode()


def packed(objects):
    return b"<</Type/ObjStm/Filter/FlateDecode>>\nstream\n%b\nendstream" % zlib.compress(objects)


@pytest.mark.parametrize(
    ("body", "pages"),
    [
        (PAGES, 7),
        (packed(TREE + PAGES), 7),
        (TREE + PAGES + PAGES, 7),  # edited since
        (TREE + PAGES + bytes(3_000_000), 7),  # scanned
        (b"<</Type/ObjStm>>stream\n" + b"x" * 500_000 + b"endstream", 3),  # encrypted
        (packed(bytes(100_000_000)), 1),
    ],
    ids=range(6),
)
def test_a_pdf_counts_by_its_pages(body, pages):
    data = encoded(b"%PDF-1.7\n" + body)
    parts = [
        inline("document", "application/pdf", data),
        block("input_file", file_data=f"data:application/pdf;base64,{data}"),
        block("file", file={"file_data": data}),
    ]
    assert [measure(part).tokens for part in parts] == [pages * PAGE_TOKENS] * 3


def wav(rate):
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, rate, 0, "NONE", ""))
        out.writeframes(bytes(2 * rate * 60))
    return file.getvalue()


MINUTES = {
    "wav": lambda: wav(8_000),
    "wav at 24 kHz": lambda: wav(24_000),
    "mp3": lambda: b"ID3\4\0\0\0\0\1\0" + bytes(128) + b"\xff\xfb\x90\0" + bytes(16_000 * 60),
    "mp3 of varying rate": lambda: (
        b"\xff\xfb\x94\0" + bytes(32) + b"Xing" + struct.pack(">II", 1, 2_500)
    ),
    "flac": lambda: b"fLaC" + bytes(14) + struct.pack(">Q", 16_000 << 44 | 16_000 * 60),
    "opus": lambda: (
        b"OggS\0" + bytes(23) + b"OpusHead" + b"OggS\0\4" + struct.pack("<q", 48_000 * 60)
    ),
    "m4a": lambda: b"\0\0\0\x18ftypM4A mvhd" + bytes(12) + struct.pack(">II", 600, 36_000),
}


@pytest.mark.parametrize("kind", MINUTES)
def test_audio_counts_by_its_seconds(kind):
    part = block("input_audio", input_audio={"data": encoded(MINUTES[kind]())})
    assert measure(part).tokens == pytest.approx(60 * AUDIO_TOKENS_A_SECOND, abs=2)
    message = user([text("Transcribe."), part])
    assert Session(4_000).fit([message]).messages == [message]


@pytest.mark.parametrize("data", ["é", "A", encoded(b"RIFF1234WAVEfmt "), encoded(b"OggS"), None])
def test_a_broken_recording_is_still_counted(data):
    assert measure(block("input_audio", data=data)).tokens > 0


def image(number, size=12):
    return inline("image", "image/png", f"{number:04}".ljust(size, "A"))


def accepted(session, provider, history):
    """The documented loop."""
    while True:
        view = session.fit(history)
        status, answer = send(provider, "anthropic", view.messages)
        if status == 200:
            session.observe(view.tokens)
            return view.messages
        assert session.overflowed(str(answer)), answer


@pytest.mark.parametrize("limit", [{"max_images": 20}, {"max_bytes": 230_000}])
def test_the_oldest_images_go_in_large_steps_and_the_limit_outlives_the_process(limit, tmp_path):
    provider, history, views = Provider(**limit), [user("Describe each slide.")], []
    session = Session(190_000, format="anthropic", store=tmp_path / "log.db")
    for n in range(45):
        history += tool_step([[image(n, 10_000), text(f"Slide {n}")]], "anthropic", key=f"c{n}")
        views.append(accepted(session.fork(), provider, history))
        assert views[-1][-1] is history[-1]
        assert len(views[-1]) == len(history)
    assert len(provider.overflows) == 1
    assert sum(b[: len(a)] != a for a, b in pairwise(views)) <= 4


@pytest.mark.parametrize(
    ("limit", "least"), [({"max_images": 100}, 100), ({"max_bytes": 50_000}, 1)]
)
def test_one_message_with_too_much_keeps_what_the_provider_takes(limit, least):
    images = [image(n, 10_000) for n in range(110)]
    session = Session(190_000, format="anthropic")
    [shown] = accepted(session, Provider(**limit), [user([*images, text("Compare.")])])
    assert shown["content"][:least] == images[:least]
    assert "left out" in shown["content"][-2]["text"]


def test_one_file_that_is_too_large_goes_and_the_others_stay():
    session = Session(50_000, format="anthropic")
    history = [user([image(0), image(1, 6_000_000), text("Compare.")])]
    session.fit(history)
    assert session.overflowed("image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes")
    kinds = [part["type"] for part in session.fit(history).messages[0]["content"]]
    assert kinds == ["image", "text", "text"]


def test_being_rid_of_a_pdf_of_unknown_length_does_not_bar_later_images():
    session = Session(50_000, format="anthropic")
    history = [user([block("document", source=block("file", file_id="f")), text("Read.")])]
    session.fit(history)
    assert session.overflowed("A maximum of 100 PDF pages may be provided.")
    accepted(session, Provider(), history)
    history += [reply("I cannot."), user([image(0), text("And this?")])]
    first, _, last = accepted(session, Provider(), history)
    assert "file_id" not in str(first)
    assert last is history[-1]


def test_too_many_bytes_of_text_are_folded():
    history = [user("Go.")]
    for n in range(40):
        history += tool_step([f"Line {n}. " * 300], "anthropic", key=f"c{n}")
    shown = accepted(Session(190_000, format="anthropic"), Provider(max_bytes=60_000), history)
    assert shown[-1] is history[-1]
