import contextlib
import re

import httpx

TOKEN = "0123456789abcdef"
SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


@contextlib.contextmanager
def serving(home, *flags):
    """`crawl serve`, and a client for it."""
    server = home.spawn("serve", "--port=0", *flags)
    try:
        url = next(match[1] for line in server.stderr if (match := re.match(r"Serving at (\S+)", line)))
        with httpx.Client(base_url=url, trust_env=False, timeout=90) as client:
            client.server, client.url = server, url
            yield client
    finally:
        server.kill()
    assert "Traceback" not in server.communicate()[1]
