"""Checksums and base64."""

import base64
import hashlib
import re
import zlib
from typing import Final

from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import Options
from simlayer.domains.terminal.shell.text import lines, quote_odd, to_bytes, to_text

_ALGORITHMS: Final = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_REVERSED_BITS: Final = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _digest(call: ProgramCall, text: str) -> str:
    return hashlib.new(call.name.removesuffix("sum"), to_bytes(text), usedforsecurity=False).hexdigest()


@tool(*(f"{algorithm}sum" for algorithm in _ALGORITHMS))
def checksum(call: ProgramCall) -> None:
    given = call.parse("cbt", "quiet", "status")
    for path, text in call.inputs(given.operands):
        if "c" in given:
            _verify(call, given, "'standard input'" if path == "-" else quote_odd(path), text)
        else:
            call.print(f"{_digest(call, text)} {'*' if 'b' in given else ' '}{path}")


def _verify(call: ProgramCall, given: Options, source: str, text: str) -> None:
    listed = re.findall(rf"(?m)^([0-9a-fA-F]{{{len(_digest(call, ''))}}}) [ *]?(.+)$", text)
    if not listed:
        return call.error(f"{source}: no properly formatted checksum lines found")
    verdicts = []
    for digest, path in listed:
        found = [_digest(call, content) for _, content in call.inputs([path])]
        verdicts.append("OK" if found == [digest.lower()] else "FAILED" if found else "FAILED open or read")
        if "status" not in given and (verdicts[-1] != "OK" or "quiet" not in given):
            call.print(f"{path}: {verdicts[-1]}")
    call.status |= set(verdicts) != {"OK"}
    for count, one, many, problem in (
        (len(lines(text)) - len(listed), "line is", "lines are", "improperly formatted"),
        (verdicts.count("FAILED open or read"), "listed file", "listed files", "could not be read"),
        (verdicts.count("FAILED"), "computed checksum", "computed checksums", "did NOT match"),
    ):
        if count and "status" not in given:
            call.warn(f"WARNING: {count} {one if count == 1 else many} {problem}")
    return None


@tool("cksum")
def cksum(call: ProgramCall) -> None:
    given = call.parse()
    for path, text in call.inputs(given.operands):
        data = to_bytes(text)
        padded = data + len(data).to_bytes((len(data).bit_length() + 7) // 8, "little")
        crc = zlib.crc32(padded.translate(_REVERSED_BITS), 0xFFFFFFFF)  # POSIX's CRC is zlib's, mirrored
        call.print(f"{int(f'{crc:032b}'[::-1], 2)} {len(data)}" + f" {path}" * bool(given.operands))


@tool("base64")
def base64_tool(call: ProgramCall) -> None:
    given = call.parse("dw")
    data = to_bytes(call.input((call.operands(given, 0, 1) or ["-"])[0], unread="read error"))
    if "d" not in given:
        text, width = base64.b64encode(data).decode(), int(given.get("w", "76"))
        call.write("".join(text[at : at + width] + "\n" for at in range(0, len(text), width)) if width else text)
        return
    for run in re.findall(rb"[^=]+=*|=+", data.replace(b"\n", b"")):
        valid = re.split(rb"[^A-Za-z0-9+/]", run)[0]
        call.write(to_text(base64.b64decode(valid[: len(valid) - (len(valid) % 4 == 1)] + b"==")))
        if run != valid + b"=" * (-len(valid) % 4):
            raise ProgramError("invalid input")
