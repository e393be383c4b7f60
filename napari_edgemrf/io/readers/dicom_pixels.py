"""The pixels of DICOM images. A file is decoded, or named as damaged."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.datadict import keyword_for_tag
from pydicom.encaps import get_frame
from pydicom.filereader import data_element_generator
from pydicom.pixels.decoders.base import get_decoder

from ...arrays import Array
from ...errors import reading
from .dicom_files import File, open_file
from .dicom_headers import Header, Pixels

# Of the decoders that are not GPL, only these never abort Python on a damaged file.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}
_START_OF_SCAN, _LOSSLESS_FRAME, _HUFFMAN_TABLE, _RESTART_INTERVAL = 0xDA, 0xC3, 0xC4, 0xDD


def decode(images: dict[int, Header], frames: int, dtype: Any) -> Array:
    """One slice's frames. A missing image is shown as its nearest neighbour in time."""
    pixels = np.empty((frames, *next(iter(images.values())).size), dtype)
    by_file: dict[str, list[int]] = defaultdict(list)
    for frame, image in images.items():
        by_file[str(image.file)].append(frame)
    for held in by_file.values():
        file, stored = images[held[0]].file, images[held[0]].pixels
        with reading(file, "DICOM (it may be truncated or damaged)"):
            planes = _planes(file, stored, [images[frame].frame or 0 for frame in held])
            for frame, plane in zip(held, planes, strict=True):
                slope, intercept = images[frame].rescale
                pixels[frame] = plane if (slope, intercept) == (1, 0) else plane * slope + intercept
    for frame in set(range(frames)) - set(images):
        pixels[frame] = pixels[min(images, key=lambda other: abs(other - frame))]
    return pixels


def _planes(file: File, stored: Pixels, indices: list[int]) -> list[Array]:
    with open_file(file) as stream:
        if stored.offset is None:
            element: Any = pydicom.dcmread(stream, force=True)["PixelData"]
        else:
            stream.seek(stored.offset)
            element = next(data_element_generator(stream, *stored.encoding))
    options = stored.options
    if codec := _CODECS.get(stored.syntax):
        planes = [_decompressed(element.value, options, index, codec) for index in indices]
    else:
        kind: Any = {"pixel_keyword": keyword_for_tag(element.tag), "pixel_vr": element.VR or "OW"}
        decoder = get_decoder(stored.syntax)
        decoded = decoder.iter_array(element.value, indices=indices, **options, **kind)
        planes = [plane for plane, _ in decoded]
    if options["photometric_interpretation"] == "MONOCHROME1":
        return [(2 ** options["bits_stored"] - 1) - plane.astype(np.int64) for plane in planes]
    return planes


def _decompressed(data: bytes, options: dict[str, Any], index: int, codec: str) -> Array:
    import imagecodecs

    stream = get_frame(data, index, number_of_frames=options["number_of_frames"])
    plane: Array = getattr(imagecodecs, codec)(stream)
    if plane.shape != (options["rows"], options["columns"]):
        raise ValueError("its compressed image is not of the size that it states")
    if codec == "jpeg8_decode":
        _check_jpeg(stream, plane)
    if options["pixel_representation"] and plane.dtype.kind == "u":
        sign = 1 << (options["bits_stored"] - 1)
        return ((plane.astype(np.int32) & (2 * sign - 1)) ^ sign) - sign
    return plane


def _check_jpeg(stream: bytes, plane: Array) -> None:
    """Every JPEG decoder makes up what a damaged stream lacks.

    A lossless image takes an exact number of bits (ITU-T T.81, annex H), so that shows.
    """
    segments: dict[int, bytes] = defaultdict(bytes)
    at = 2
    while _START_OF_SCAN not in segments:
        at = stream.index(b"\xff", at)
        while stream[at + 1] == 0xFF:
            at += 1
        end = at + 2 + int.from_bytes(stream[at + 2 : at + 4])
        segments[stream[at + 1]] += stream[at + 4 : end]
        at = end
    if not (marker := re.search(rb"\xff+\xd9", stream[at:])):
        raise ValueError("its compressed image has no end")
    if _LOSSLESS_FRAME not in segments or any(segments[_RESTART_INTERVAL]):
        return
    table, (*_, predictor, _, shift) = segments[_HUFFMAN_TABLE], segments[_START_OF_SCAN]
    if len(table) != 17 + sum(table[1:17]):  # several tables, as for colour
        return
    bits = np.zeros(17, int)
    bits[list(table[17:])] = np.repeat(np.arange(1, 17), list(table[1:17]))
    precision = segments[_LOSSLESS_FRAME][0] - shift
    sizes = _difference_sizes(plane.astype(np.int32) >> shift, predictor, precision)
    scan = stream[at : at + marker.start()]
    if abs(len(scan) - scan.count(b"\xff\x00") - (bits[sizes] + sizes % 16).sum() / 8) > 2.5:
        raise ValueError("its compressed image is not as long as its pixels need")


def _difference_sizes(plane: Array, predictor: int, precision: int) -> Array:
    """The number of bits in each pixel's difference from its prediction."""
    left, up, corner = plane[1:, :-1], plane[:-1, 1:], plane[:-1, :-1]
    predictions = [left, up, corner, left + up - corner]
    predictions += [left + (up - corner >> 1), up + (left - corner >> 1), left + up >> 1]
    expected = np.full_like(plane, 1 << precision - 1)
    expected[0, 1:], expected[1:, 0] = plane[0, :-1], plane[:-1, 0]
    expected[1:, 1:] = predictions[predictor - 1]
    return np.asarray(np.frexp((plane - expected + 2**15) % 2**16 - 2**15)[1])
