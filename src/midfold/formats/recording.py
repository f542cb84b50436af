"""How long a recording lasts, read from its header."""

import struct

# Kilobits a second, by the index in a frame's header.
_MPEG1_RATES = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MPEG1_SAMPLE_RATES = (44_100, 48_000, 32_000)
_OPUS_SAMPLE_RATE = 48_000


def seconds_of(data: bytes) -> float | None:
    """For WAV, MP3, FLAC, Ogg and MP4. None for anything else, or a header that is broken."""
    try:
        if data[:4] == b"RIFF" and data[8:12] == b"WAVE":
            # A streamed file states no length, so go by its bytes a second.
            return len(data) / _number("<I", data, data.index(b"fmt ") + 16)
        if data[:4] == b"fLaC":
            bits = _number(">Q", data, 18)
            return (bits & (2**36 - 1)) / (bits >> 44) or None
        if data[:4] == b"OggS":
            return _ogg_seconds(data)
        if data[4:8] == b"ftyp":
            return _mp4_seconds(data)
        return _mp3_seconds(data)
    except (ValueError, IndexError, ZeroDivisionError, struct.error):
        return None


def _number(layout: str, data: bytes, offset: int) -> int:
    return int(struct.unpack_from(layout, data, offset)[0])


def _ogg_seconds(data: bytes) -> float | None:
    samples = _number("<q", data, data.rindex(b"OggS\0") + 6)
    is_opus = b"OpusHead" in data[:100]
    rate = _OPUS_SAMPLE_RATE if is_opus else _number("<I", data, data.index(b"\1vorbis") + 12)
    return samples / rate if samples > 0 else None


def _mp4_seconds(data: bytes) -> float | None:
    start = data.index(b"mvhd") + 4
    scale, length = struct.unpack_from(
        *((">IQ", data, start + 20) if data[start] else (">II", data, start + 12))
    )
    return float(length / scale) or None


def _mp3_seconds(data: bytes) -> float | None:
    start = 0
    if data[:3] == b"ID3":
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(data[9:5:-1]))
    header = _number(">I", data, start)
    if header >> 21 != 0x7FF or header >> 17 & 3 != 1:
        return None
    version = header >> 19 & 3
    is_mpeg1 = version == 3
    if (table := data.find(b"Xing", start, start + 64)) >= 0:  # The bit rate varies.
        rate = _MPEG1_SAMPLE_RATES[header >> 10 & 3] / (4, 0, 2, 1)[version]
        return _number(">I", data, table + 8) * (1_152 if is_mpeg1 else 576) / rate
    kilobits = (_MPEG1_RATES if is_mpeg1 else _MPEG2_RATES)[header >> 12 & 15]
    return (len(data) - start) / (125 * kilobits)
