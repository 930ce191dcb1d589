"""Whatever Evenhand downloads without being given its name is pinned by a commit or a checksum."""

import ast
import re
from pathlib import Path

from evenhand.models.hub import REVISIONS
from evenhand.models.options import DEFAULT_ENCODER
from evenhand.studies.bios import DATA_SET

ROOT = Path(__file__).parents[2]
NODES = {
    folder: [node for file in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    for folder in ("core", "dashboard", "pages", "scripts")
}


def calls(*names):
    """The calls of these functions, direct or through `partial`."""
    found = [node for own in NODES.values() for node in own if isinstance(node, ast.Call)]
    return [call for call in found if any(ast.unparse(own).endswith(names) for own in [call.func, *call.args[:1]])]


def test_each_hub_name_in_the_product_has_a_commit():
    nodes = NODES["core"] + NODES["dashboard"] + NODES["pages"]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    shape = r"(?!(application|image|text)/)[A-Za-z][\w-]+/[\w.-]{2,}(?<!\.py)(?<!\.json)(?<!\.xml)"
    names = {text for text in texts if re.fullmatch(shape, text)}
    assert {DEFAULT_ENCODER, DATA_SET} <= names <= REVISIONS.keys()
    assert all(re.fullmatch("[0-9a-f]{40}", commit) for commit in REVISIONS.values())


def test_each_download_from_the_hub_asks_for_a_revision():
    found = calls("snapshot_download", "hf_hub_download")
    assert found
    assert [ast.unparse(call) for call in found if "revision" not in {own.arg for own in call.keywords}] == []


def test_each_public_file_has_a_checksum_and_nothing_else_is_retrieved():
    files = calls("PublicFile")
    assert files
    assert all(re.fullmatch("[0-9a-f]{64}", ast.literal_eval(call.args[2])) for call in files)
    assert [ast.unparse(call.args[1]) for call in calls("retrieve", "urlopen")] == ["self.sha256"]
