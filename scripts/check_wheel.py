"""Install the project from a wheel and from its git URL, and run the command and the dashboard from another folder.

The wheel runs the tutorial too.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DASHBOARD = """
import sys, pathlib, evenhand, evenhand.dashboard, evenhand.pages
from streamlit.testing.v1 import AppTest
assert pathlib.Path(evenhand.__file__).is_relative_to(sys.prefix), evenhand.__file__
app = AppTest.from_file(pathlib.Path(evenhand.dashboard.__file__).with_name("app.py"), default_timeout=120).run()
next(button for button in app.button if button.label == "COMPAS").click().run()
app.session_state["workspace"].reading.wait(120)
app.session_state["workspace"].job.wait(120)
assert "compas.csv" in app.run().sidebar.get("html")[-1].proto.body
for page in pathlib.Path(evenhand.pages.__file__).parent.glob("[a-z]*.py"):
    assert not app.switch_page(f"../pages/{page.name}").run().exception, page
"""


def check(source: str, folder: Path) -> None:
    """The new environment borrows this one's dependencies, but not its editable copy of the project."""
    venv.create(folder)
    python = folder / "bin" / "python"
    libraries = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    pip("--python", str(python), "install", "--no-deps", source)
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    roles = "--protected race --label two_year_recid --score decile_score --threshold 5 --json a.json --pdf a.pdf"
    table = libraries / "evenhand" / "assets" / "compas.csv"
    subprocess.run(
        [folder / "bin" / "evenhand", "audit", table, *roles.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL
    )
    subprocess.run([python, "-c", DASHBOARD], cwd=folder, check=True, env=os.environ | {"EVENHAND_HOME": str(folder)})
    shipped = {path.relative_to(libraries / "evenhand") for path in (libraries / "evenhand").rglob("*")}
    tracked = subprocess.check_output(
        ["git", "ls-tree", "-r", "--name-only", "HEAD", "core", "dashboard", "pages", "assets"], cwd=ROOT, text=True
    )
    expected = {Path(name.removeprefix("core/")) for name in tracked.splitlines()}
    if missing := expected - shipped:
        sys.exit(f"{source} leaves out {sorted(map(os.fspath, missing))}")
    print(f"The command and the dashboard work when installed from {source}")


def pip(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


with tempfile.TemporaryDirectory() as scratch:
    pip("wheel", "--no-deps", "--wheel-dir", scratch, str(ROOT))
    check(str(next(Path(scratch).glob("*.whl"))), Path(scratch, "wheel"))
    subprocess.run([Path(scratch, "wheel", "bin", "python"), ROOT / "scripts" / "tutorial.py"], cwd=scratch, check=True)
    check(f"git+{ROOT.as_uri()}", Path(scratch, "git"))
