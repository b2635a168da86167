"""nginx on loopback, serving a folder with listings or the made-up site of site.js."""

import json
import random
import shutil
import socket
import sys
from pathlib import Path

from tests.support.servers import Server

_NJS = Path("/usr/lib/nginx/modules/ngx_http_js_module.so")
_WORDS = (
    "the of and a to in is was for on with as by at from harbour tide vessel cargo pilot anchor weather morning "
    "signal crew chart north light stone market winter bridge river engine letter island across before under between "
    "opens waits carries follows reports returns measured painted quiet narrow heavy early distant careful"
)
_CONFIGURATION = """
load_module {njs};
worker_rlimit_nofile 8192; daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
    access_log off; sendfile on; keepalive_requests 1000000; types {{ text/html html; }} autoindex on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    js_import site from {folder}/site.js;
    server {{ {listen} location / {{ {content} }} }}
}}
"""


class Nginx(Server):
    def __init__(self, root: Path | None = None, hosts: int = 1) -> None:
        """More than one host takes Linux, for its many loopback addresses."""
        self._program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        if not (self._program and _NJS.exists() and (root is None or root.exists())):
            sys.exit("Install Debian's nginx-light, libnginx-mod-http-js and debian-handbook first.")
        super().__init__()
        addresses = [f"127.0.{number // 250}.{number % 250 + 1}:{self.port}" for number in range(hosts)]
        self.urls, listen = [f"http://{each}/" for each in addresses], "".join(f"listen {each};" for each in addresses)
        self.url = self.urls[0]
        chance = random.Random(1)
        paragraphs = [" ".join(chance.choices(_WORDS.split(), k=75)).capitalize() + "." for _ in range(200)]
        script = Path(__file__).with_name("site.js").read_text()
        (self.folder / "site.js").write_text(script.replace("[/* PARAGRAPHS */]", json.dumps(paragraphs)))
        content = f"root {root};" if root else "js_content site.page;"
        (self.folder / "nginx.conf").write_text(
            _CONFIGURATION.format(njs=_NJS, folder=self.folder, listen=listen, content=content)
        )

    def made_up(self, pages: int, growth: float, delay_ms: int = 0) -> str:
        return f"{self.url}{pages}/{growth}/{delay_ms}/"

    def command(self) -> list[str]:
        return [self._program, "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"]

    def check(self) -> None:
        socket.create_connection(("127.0.0.1", self.port)).close()
