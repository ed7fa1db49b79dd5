"""Packs files with Python's own libraries, which share no code with libarchive."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import py7zr
import zstandard

COMPRESSORS = {
    "gz": gzip.compress,
    "xz": lzma.compress,
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    "bz2": bz2.compress,
}


def special(kind, target=""):
    """In place of a file's content in tar(): a link or a device."""
    return {"type": kind, "linkname": target}


def tar(files, **options):
    """`files` maps names to content, or is a list of such pairs."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", **options) as archive:
        for name, data in files.items() if isinstance(files, dict) else files:
            if isinstance(data, dict):
                archive.addfile(_tar_header(name, **data))
            else:
                archive.addfile(_tar_header(name, size=len(data)), io.BytesIO(data))
    return buffer.getvalue()


def _tar_header(name, **fields):
    header = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(header, field, value)
    return header


def zip_(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def seven_zip(files, **options):
    buffer = io.BytesIO()
    with py7zr.SevenZipFile(buffer, "w", **options) as archive:
        for name, data in files.items():
            archive.writestr(data, name)
    return buffer.getvalue()


ARCHIVERS = {
    "tar": tar,
    "zip": zip_,
    "7z": seven_zip,
    **{f"tar.{suffix}": lambda files, c=c: c(tar(files)) for suffix, c in COMPRESSORS.items()},
}


def flip_byte(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def slow_archive():
    """A tar.bz2 of some kilobytes whose one side file takes a minute to pass over."""
    zeros, pieces = bytes(1 << 22), 1 << 13
    entry = tarfile.TarInfo("README.md")
    entry.size = len(zeros) * pieces
    return bz2.compress(entry.tobuf(tarfile.GNU_FORMAT) + zeros) + bz2.compress(zeros) * pieces
