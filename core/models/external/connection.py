"""The HTTP client for one URL. Of the environment's proxies and certificates, only those that apply to it are read."""

import ipaddress
import os
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.request import getproxies

import httpx

from ...errors import InputError


@dataclass(frozen=True)
class Proxy:
    """`source` names the setting that gave it. Its `address` may hold a password."""

    source: str
    address: str = field(repr=False)


def proxy_for(url: httpx.URL) -> Proxy | None:
    """Loopback has none, whatever the environment says: a proxy would see the rows and the token."""
    proxies = getproxies()
    scheme = next((scheme for scheme in (url.scheme, "all") if proxies.get(scheme)), None)
    if scheme is None or _is_loopback(url.host) or _is_exempt(url, proxies.get("no", "")):
        return None
    address = proxies[scheme]
    variables = (name for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY") if os.environ.get(name) == address)
    return Proxy(next(variables, "the system's settings"), address if "://" in address else f"http://{address}")


def client_for(url: httpx.URL, proxy: Proxy | None, headers: dict[str, str], timeout: float) -> httpx.Client:
    # Plain HTTP checks no certificate, so it gets a context that trusts nobody.
    certificates = _certificates() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx.Client(
            headers=headers,
            timeout=timeout,
            limits=httpx.Limits(max_connections=None),
            verify=certificates,
            proxy=proxy.address if proxy else None,
            trust_env=False,
        )
    except (ImportError, ValueError, httpx.InvalidURL) as error:  # Its words may quote the proxy's password.
        if proxy is None:
            raise
        cause = (
            "speaks SOCKS, which needs the package socksio. Install that"
            if isinstance(error, ImportError)
            else "has no http, https or socks5 address that can be read. Correct it"
        )
        raise InputError(f"The proxy in {proxy.source} {cause}, or add the scorer's host to NO_PROXY.") from None


def _certificates() -> ssl.SSLContext:
    if file := os.environ.get("SSL_CERT_FILE"):
        try:
            return ssl.create_default_context(cafile=file)
        except OSError:
            raise InputError(
                "SSL_CERT_FILE names a file that is missing, unreadable or without certificates. Correct that "
                "variable, or unset it."
            ) from None
    if (folder := os.environ.get("SSL_CERT_DIR")) and not any(map(os.path.isdir, folder.split(os.pathsep))):
        raise InputError("SSL_CERT_DIR names a folder that is missing. Correct that variable, or unset it.")
    return ssl.create_default_context(capath=folder) if folder else httpx.create_ssl_context()


def _is_loopback(host: str) -> bool:
    """0.0.0.0 counts too: servers print it as their address, and it leads to this machine."""
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 127.1 is 127.0.0.1.
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    """An entry of NO_PROXY is *, or a host or a domain, with or without a scheme and a port."""
    entries = {
        entry.strip().lower().removeprefix("all://").removeprefix(f"{url.scheme}://") for entry in no_proxy.split(",")
    }
    domains = tuple(f".{entry.strip('*./')}" for entry in entries if entry.strip("*./"))
    return "*" in entries or any(f".{name}".endswith(domains) for name in (url.host, url.netloc.decode()))
