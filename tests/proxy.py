"""A real HTTPS proxy on loopback: Caddy, with a certificate that nothing is made to trust."""

import os
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.live import free_port

CADDY = shutil.which("caddy")
_CADDYFILE = """{{
    admin off
    auto_https disable_redirects
    skip_install_trust
    servers {{
        protocols h1 h2
    }}
}}
{url} {{
    bind 127.0.0.1
    tls internal
    reverse_proxy {app}
}}
"""


class Proxy:
    def __init__(self, app: str, folder: Path) -> None:
        self._folder, self._port = folder, free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        (folder / "Caddyfile").write_text(_CADDYFILE.format(url=self.url, app=app))

    def start(self) -> None:
        homes = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(self._folder))
        self._process = subprocess.Popen(
            [str(CADDY), "run"], cwd=self._folder, env=homes | {"PATH": os.defpath}
        )
        context, deadline = ssl.create_default_context(), time.monotonic() + 30
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        while True:
            assert self._process.poll() is None, "the proxy stopped"
            assert time.monotonic() < deadline, "the proxy did not start"
            with (
                suppress(OSError),
                socket.create_connection(("127.0.0.1", self._port), 5) as plain,
                context.wrap_socket(plain),
            ):
                return
            time.sleep(0.05)

    def stop(self) -> None:
        """Cut every connection, as a lost network would."""
        self._process.kill()
        self._process.wait(30)
