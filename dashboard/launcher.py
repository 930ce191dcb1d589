"""Start Streamlit so that it listens on one address, reports no usage and asks no questions."""

import socket
from importlib import import_module
from pathlib import Path

from evenhand import InputError
from evenhand.dashboard.access import POLICY
from evenhand.data import limits

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def launch(
    host: str,
    port: int | None,
    open_browser: bool,
    shared: bool,
    models: tuple[str, ...],
    names: tuple[str, ...],
    scorers: tuple[str, ...] = (),
) -> None:
    """`models` are those that a shared server allows, and `names` the host names that it is reached by."""
    from streamlit.web.cli import main

    _check_address(host, port)
    POLICY.shared, POLICY.models = shared or host not in _LOOPBACK, models or POLICY.models
    POLICY.offer(scorers)
    options = {
        "server.address": host,
        "server.port": port,
        "server.headless": not open_browser,
        "server.showEmailPrompt": False,
        "server.fileWatcherType": "none",  # The watcher trips over transformers' lazy imports.
        "server.maxUploadSize": limits.MEGABYTES,
        "browser.serverAddress": host if host in _LOOPBACK else None,
        "browser.gatherUsageStats": False,
        "global.disableWidgetStateDuplicationWarning": True,  # See `widgets.typed`.
        "runner.magicEnabled": False,
        "runner.fastReruns": False,  # Runs would overlap, and the end of one would wipe the press that began the next.
        "runner.postScriptGC": False,  # A full collection after every poll would stall jobs and other visitors.
        "client.toolbarMode": "minimal",
        "client.showErrorDetails": "none",
        "client.showErrorLinks": "false",
        "client.disableDataExport": True,  # Streamlit's own export leaves formulas live; ours does not.
        "theme.light.primaryColor": "#0072B2",
        "theme.dark.primaryColor": "#2B8FD0",
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    if host in _LOOPBACK or names:  # Otherwise a web page could reach this server through a name of its own.
        flags += [f"--server.allowedHosts={name}" for name in (*_LOOPBACK, *names)]
    _preload()
    main(["run", str(Path(__file__).with_name("app.py")), *flags], prog_name="evenhand")


def _preload() -> None:
    """Import the libraries and audit the example before the browser opens, so that the first page is quick."""
    from evenhand.dashboard.summary import of_the_example

    of_the_example()
    for name in ("evenhand.api", "evenhand.report.pdf", "evenhand.studies.blocks"):
        import_module(name)


def _check_address(host: str, port: int | None) -> None:
    try:
        socket.create_server((host, port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(
            f"The dashboard cannot listen there: {error.strerror}. Choose another --port or --host."
        ) from None
