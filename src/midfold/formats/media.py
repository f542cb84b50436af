"""What an image, a file or a recording takes of a request."""

import base64
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from midfold.formats.pdf import page_count
from midfold.formats.recording import seconds_of

# The most that OpenAI and Anthropic charge for one image, after they scale it down.
IMAGE_TOKENS = 1_600
LOW_DETAIL_IMAGE_TOKENS = 85
PAGE_TOKENS = IMAGE_TOKENS + 900  # a page is read as an image, and as text
AUDIO_TOKENS_A_SECOND = 32  # Gemini's rate. OpenAI's is 10
VIDEO_TOKENS_A_SECOND = 300
# Where a file's own header does not tell.
PAGE_BYTES = 200_000
AUDIO_BYTES_A_SECOND = 4_000
VIDEO_BYTES_A_SECOND = 100_000
RAW_AUDIO_BYTES_A_SECOND = 32_000
TEXT_BYTES_PER_TOKEN = 3
FILE_BYTES_PER_TOKEN = 40
# Encrypted text is base64, which takes far fewer tokens than its length suggests.
ENCRYPTED_CHARACTERS_PER_TOKEN = 4

IMAGE_PARTS = {"image", "image_url", "input_image", "computer_screenshot"}
AUDIO_PARTS = {"input_audio", "audio", "audio_url"}
VIDEO_PARTS = {"video", "video_url", "input_video_reference"}
MEDIA_PARTS = {"file", "input_file", "document"} | IMAGE_PARTS | AUDIO_PARTS | VIDEO_PARTS
# A screenshot cannot be replaced by text, so one grey pixel stands in for it.
BLANK_SCREENSHOT = {
    "type": "computer_screenshot",
    "image_url": "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4"
    "nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==",
}
_DATA_KEYS = ("data", "file_data", "base64")
_MAX_MEASURED = 1_024


@dataclass(frozen=True, slots=True)
class Media:
    """Something that is kept or left out whole."""

    tokens: int
    size: int = 0  # in bytes, as it is sent
    images: int = 0  # Providers limit images and pages together.


# By a hash of the data, so that no file is kept alive here.
_measured: dict[tuple[str, int, int], Media] = {}


def measure(part: Mapping[str, Any]) -> Media:
    strings = dict(_strings(part))
    inline = (t for key, t in strings.items() if key in _DATA_KEYS or t.startswith("data:"))
    data = next(inline, "")
    if part["type"] in IMAGE_PARTS:
        is_small = strings.get("detail") == "low" or part == BLANK_SCREENSHOT
        return Media(LOW_DETAIL_IMAGE_TOKENS if is_small else IMAGE_TOKENS, len(data), 1)
    if not data:  # It is named by a URL or an id.
        return Media(PAGE_TOKENS, images=1)
    labels = (strings.get(key, "") for key in ("media_type", "mime_type", "format"))
    label = " ".join((part["type"], *labels, data[: data.find(",", 0, 200) + 1]))
    if (media := _measured.get(key := (label, len(data), hash(data)))) is None:
        if len(_measured) >= _MAX_MEASURED:
            _measured.clear()
        media = _measured[key] = _measure_file(data, label)
    return media


def encrypted_tokens(text: object) -> int:
    return len(text) // ENCRYPTED_CHARACTERS_PER_TOKEN if isinstance(text, str) else 0


def _strings(part: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in part.items():
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, Mapping):
            yield from _strings(value)


def _measure_file(encoded: str, label: str) -> Media:
    try:
        data = base64.b64decode(encoded[encoded.find(",", 0, 200) + 1 :] + "==")
    except ValueError:
        data = encoded.encode(errors="replace")
    if "pdf" in label or b"%PDF-" in data[:1_024]:
        pages = page_count(data) or 1 + len(data) // PAGE_BYTES
        return Media(pages * PAGE_TOKENS, len(encoded), pages)
    if "image/" in label:
        return Media(IMAGE_TOKENS, len(encoded), 1)
    if "video" in label:
        tokens = VIDEO_TOKENS_A_SECOND * (seconds_of(data) or len(data) / VIDEO_BYTES_A_SECOND)
    elif "audio" in label:
        is_raw = "pcm" in label or "wav" in label
        rate = RAW_AUDIO_BYTES_A_SECOND if is_raw else AUDIO_BYTES_A_SECOND
        tokens = AUDIO_TOKENS_A_SECOND * (seconds_of(data) or len(data) / rate)
    elif b"\0" in data[:4_096]:
        tokens = max(IMAGE_TOKENS, len(data) / FILE_BYTES_PER_TOKEN)
    else:
        tokens = len(data) / TEXT_BYTES_PER_TOKEN
    return Media(max(LOW_DETAIL_IMAGE_TOKENS, math.ceil(tokens)), len(encoded))
