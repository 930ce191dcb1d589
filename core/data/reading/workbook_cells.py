"""What a workbook shows in a cell and Calamine drops: an error such as #N/A, and the sign of a currency."""

import html
import io
import re
import zipfile
from functools import partial

from ..numbers import CURRENCIES
from ..values import NOT_KNOWN

_ERROR_MARK = re.compile(rb"""t=["']e["']""")
_ERROR_CELL = re.compile(rb"""<(\w+:|)c(\s[^<>]*?)\bt=["']e["']([^<>/]*)>(?:[^<]++|<(?!/?\1c[\s>]))*+</\1c>""")
_ODS_ERROR = re.compile(rb'office:string-value=""([^<>]*)calcext:value-type="error"')
_FORMAT = re.compile(r"<(?:\w+:)?numFmt\s[^<>]*>")
_NUMBER_CELL = re.compile(
    rb"""<(\w+:|)c(\s[^<>]*?\bs=["'](\d+)["'][^<>/]*)>(?:<\1f[^<>]*(?:/>|>[^<]*</\1f>))?<\1v>([^<]+)</\1v></\1c>"""
)
_BUILT_IN = dict.fromkeys(["5", "6", "7", "8", "42", "44"], "$")


def with_hidden_parts_written(archive: zipfile.ZipFile) -> bytes | None:
    """The workbook with those as text, or None if nothing changes.

    An error would be a blank, which may be taken for a no. Signs are written only where there are several.
    """
    mark, signs, changed = NOT_KNOWN.encode(), _signs_by_style(archive), {}
    for name in archive.namelist():
        if name == "content.xml":
            changed[name] = _ODS_ERROR.sub(rb'office:string-value="%b"\1' % mark, archive.read(name))
        elif name.endswith(".xml") and (_ERROR_MARK.search(part := archive.read(name)) or signs):
            part = _ERROR_CELL.sub(rb'<\1c\2t="str"\3><\1v>%b</\1v></\1c>' % mark, part)
            changed[name] = _NUMBER_CELL.sub(partial(_with_sign, signs), part) if signs else part
    if not changed:
        return None
    with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, changed.get(name) or archive.read(name))
    return content.getvalue()


def _signs_by_style(archive: zipfile.ZipFile) -> dict[int, str]:
    """Empty unless the styles have several currencies."""
    styles = archive.read("xl/styles.xml").decode(errors="replace") if "xl/styles.xml" in archive.namelist() else ""
    formats = _BUILT_IN | {_value(tag, "numFmtId"): _sign(_value(tag, "formatCode")) for tag in _FORMAT.findall(styles)}
    of_cells = re.findall(r"<(?:\w+:)?xf\s[^<>]*>", styles.partition("cellXfs")[2].partition("cellXfs")[0])
    signs = {style: sign for style, tag in enumerate(of_cells) if (sign := formats.get(_value(tag, "numFmtId")))}
    return signs if len(set(signs.values())) > 1 else {}


def _value(tag: str, name: str) -> str:
    found = re.search(rf"""\b{name}=(["'])(.*?)\1""", tag)
    return html.unescape(found[2]) if found else ""


def _sign(number_format: str) -> str:
    """In [$£-809] the sign is £, and [$-409] has none. ¤ stands for a currency such as [$CHF]."""
    named = re.search(r"\[\$([^\]-]+)", number_format)
    written = named[1] if named else re.sub(r"\[.*?\]", "", number_format)
    return next((sign for sign in CURRENCIES if sign in written), "¤" if named else "")


def _with_sign(signs: dict[int, str], cell: re.Match[bytes]) -> bytes:
    prefix, attributes, style, number = cell.groups()
    attributes = re.sub(rb"""\st=["']n["']""", b"", attributes)
    if int(style) not in signs or re.search(rb"\st=", attributes) or not re.fullmatch(rb"-?[0-9.]+([eE].\d+)?", number):
        return cell[0]
    shown = f"{signs[int(style)]}{float(number):.15g}".encode()
    return b'<%bc%b t="str"><%bv>%b</%bv></%bc>' % (prefix, attributes, prefix, shown, prefix, prefix)
