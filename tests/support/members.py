"""A site with a login form and sessions that end."""

import secrets
from urllib.parse import parse_qsl

from tests.support.site import Reply, redirect

PASSWORD = "tide & tëa+42"
FIELDS = {"user": "ada", "word": PASSWORD}
FORM = """<title>Sign in</title><form action=/search><input name=q></form><h1>Sign in</h1>{notice}
<form method=post action="/gate"><input type=hidden name=token value=t0k><input name=user>
<input type=password name=word><input type=checkbox name=stay><button name=go value=1>Log in</button></form>"""


def with_cookie(reply, cookie):
    return Reply(reply.body, reply.status, reply.headers | {"Set-Cookie": cookie})


class Members:
    """A session is good for `lasts` requests. `/gate` has the form."""

    def __init__(self, site, lasts=10**6, public=(), wall=lambda path: redirect(f"/gate?next={path}")):
        self.site, self.lasts, self.public, self.wall = site, lasts, {"/robots.txt", "/sitemap.xml", *public}, wall
        self.attempts, self.sessions = [], {}
        self.form = with_cookie(Reply(FORM.format(notice="")), "pre=1")
        self.refusal = lambda sent: Reply(FORM.format(notice=f"<p class=error>No, {sent['word']} is wrong.</p>"))
        self.is_right = lambda sent: sent == FIELDS | {"token": "t0k", "go": "1"} and "pre" in self.cookies
        site.intercept = self.answer

    @property
    def cookies(self):
        return dict(pair.split("=") for pair in self.site.current.headers.get("Cookie", "").split("; ") if pair)

    def answer(self, path):
        if path.startswith("/gate") and self.site.current.body:
            self.attempts.append(sent := dict(parse_qsl(self.site.current.body.decode())))
            return (
                with_cookie(redirect("/welcome"), f"sid={self.new_session()}")
                if self.is_right(sent)
                else self.refusal(sent)
            )
        if path.startswith("/gate"):
            return self.form
        return None if path in self.public or self.spend(self.cookies.get("sid")) else self.wall(path)

    def new_session(self):
        self.sessions[sid := secrets.token_hex(8)] = iter(range(1, self.lasts + 1))
        return sid

    def spend(self, sid):
        return next(self.sessions.get(sid, iter(())), 0)
