"""Files that are not tables, or not of a kind that is read."""

import io
import re
import zipfile

from ...errors import InputError

ACCEPTED = "CSV, TSV, Excel, Parquet, JSON Lines, SPSS, Stata or SAS"
_KINDS = {
    "a PDF": rb"%PDF-",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|RIFF....WEBP|BM....\x00{4}|....ftyp(?:hei|avi)",
    "an ARFF file": rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+@relation\s",
    "a web page or XML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|svg|table)[\s>]",
    "a text document": rb"\{\\rtf",
    "an SQLite database": rb"SQLite format 3\x00",
    "an Arrow or Feather file": rb"ARROW1\x00|FEA1",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy array": rb"\x93NUMPY",
    "a pickle, which is never opened": rb"\x80[\x02-\x05][\x95(}\]c]",
    "an R data file": rb"RD[AX][23]\n|X\n\x00\x00\x00",
    "packed in a way other than gzip or zip": rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar",
}
_UTF_16_OR_32 = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")


def refusal(kind: str) -> InputError:
    return InputError(f"The file is {kind}. Evenhand reads a table in {ACCEPTED} format: export it as one of those.")


def refuse_by_start(start: bytes, encoding: str | None) -> None:
    """Refuse a file whose first bytes show that it is no table, before any are decoded as text."""
    if kind := next((kind for kind, pattern in _KINDS.items() if re.match(pattern, start, re.DOTALL)), None):
        raise refusal(kind)
    is_wide = bool(encoding) or start.startswith(_UTF_16_OR_32) or 4 * start.count(0) > len(start) > start.count(0)
    if not is_wide and 20 * len(_CONTROL.findall(start)) > len(start) > 64:
        raise refusal("neither text nor a known kind of table")


def refuse_archive(data: bytes) -> None:
    """Refuse a zip file of several members that is no workbook."""
    names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    if any(name.startswith(("word/", "ppt/")) for name in names):
        raise refusal("a text document or a presentation")
    if not any(name.startswith("xl/") or name == "content.xml" for name in names):
        if any("_delta_log/" in name for name in names):
            raise InputError("The file is a zipped Delta Lake table. Unzip it, and give the command its folder.")
        raise refusal("a zip archive that does not hold just one table")
