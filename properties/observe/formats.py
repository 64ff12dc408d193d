"""What can be read of a file or a value, with no help from the store that wrote it."""

import base64
import bz2
import io
import lzma
import pickletools
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

MAX_UNPACKED = 64 * 2**20
SHORTEST_OPAQUE = 100  # Bytes. A shorter file of noise is likelier a key or a digest than a chat.
PADDING = b"\0\0\0"
UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

# Each kind of compressed stream, by how it begins.
DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[], Any]] = {
    (b"\x1f\x8b",): lambda: zlib.decompressobj(wbits=31),
    (b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"): zlib.decompressobj,
    (b"BZh",): bz2.BZ2Decompressor,
    (b"\xfd7zXZ\0",): lzma.LZMADecompressor,
}
ZIP = b"PK\x03\x04"
PACKED = (ZIP, *(start for starts in DECOMPRESSORS for start in starts))

# Long enough to hold a planted word. Base64 may be in either alphabet, and wrapped into lines.
BASE64 = re.compile(rb"[\w+/-]{30}[\w+/\r\n-]*")
HEX = re.compile(rb"[0-9A-Fa-f]{48,}")


def unpacked(content: bytes) -> bytes:
    """What a zip archive, or gzip, zlib, bzip2 or xz streams, hold. Anything else is unchanged."""
    if not content.startswith(PACKED):
        return content
    try:
        return _unzipped(content) if content.startswith(ZIP) else _decompressed(content)
    except UNPACKING_ERRORS:
        return content


def _unzipped(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"\n".join(archive.open(each).read(MAX_UNPACKED) for each in archive.infolist())


def _decompressed(content: bytes) -> bytes:
    """A log may be many streams, one after another."""
    new = next(each for starts, each in DECOMPRESSORS.items() if content.startswith(starts))
    pieces = []
    while content:
        decompressor = new()
        pieces.append(decompressor.decompress(content, MAX_UNPACKED))
        content = decompressor.unused_data
    return b"".join(pieces)


def decoded(content: bytes) -> bytes:
    """What its stretches of base64 and hex hold, unpacked. Each is read from every offset, since
    the characters before it may be of the same alphabet."""
    pieces = []
    for stretch in BASE64.findall(content):
        unwrapped = stretch.translate(None, b"\r\n")
        for rest in (unwrapped[offset:] for offset in range(4)):
            pieces.append(base64.urlsafe_b64decode(rest + b"A" * (len(rest) % 4 == 1) + b"=="))
        for digits in HEX.findall(stretch):
            for rest in (digits, digits[1:]):
                pieces.append(bytes.fromhex(rest[: len(rest) // 2 * 2].decode()))
    return b"\n".join(letters(unpacked(piece)) for piece in pieces)


def letters(content: bytes) -> bytes:
    """Without its NULs, so that a word in UTF-16 or UTF-32 reads as it does in ASCII."""
    return content.translate(None, b"\0")


def may_have_free_space(content: bytes) -> bool:
    """Text has none, and nor has a pickle. Binary formats with padding or wide numbers may."""
    return PADDING in content and not _is_pickles(content)


def _is_pickles(content: bytes) -> bool:
    """They are only parsed: nothing in them is run."""
    stream = io.BytesIO(content)
    try:
        while stream.tell() < len(content):
            if not re.match(rb"\x80[\x02-\x05]", content[stream.tell() : stream.tell() + 2]):
                return False
            for _ in pickletools.genops(stream):
                pass
    except ValueError:
        return False
    return True


def is_opaque(content: bytes) -> bool:
    """Whether it is as dense as only compressed or encrypted data is. A short text may not
    shrink either, but noise is never UTF-8."""
    with suppress(UnicodeDecodeError):
        content.decode()
        return False
    sample = content[:4096]
    return len(sample) >= SHORTEST_OPAQUE and len(zlib.compress(sample, 1)) >= len(sample)
