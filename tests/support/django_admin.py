"""Django's admin with 300 users, run as a program. Sessions end after the list's second and fifth page.

Its arguments are a folder and a port. The request for the fourth page makes the file `held`, and waits for `go`.
"""

import sys
import time
from pathlib import Path

import django
from django.conf import settings

FOLDER, PORT, PASSWORD = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
APPS = ("admin", "auth", "contenttypes", "sessions", "messages")
PROCESSORS = (
    "template.context_processors.request",
    "contrib.auth.context_processors.auth",
    "contrib.messages.context_processors.messages",
)
MIDDLEWARE = (
    "contrib.sessions.middleware.SessionMiddleware",
    "middleware.csrf.CsrfViewMiddleware",
    "contrib.auth.middleware.AuthenticationMiddleware",
    "contrib.messages.middleware.MessageMiddleware",
)
settings.configure(
    SECRET_KEY="for a test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER / "django.db"}},
    INSTALLED_APPS=[f"django.contrib.{app}" for app in APPS],
    MIDDLEWARE=[f"{__name__}.mischief", *(f"django.{name}" for name in MIDDLEWARE)],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": [f"django.{name}" for name in PROCESSORS]},
        }
    ],
)
django.setup()
urlpatterns = []


def mischief(answer):
    from django.contrib.sessions.models import Session

    served = set()

    def handle(request):
        number = request.GET.get("p")
        if request.method == "POST":
            with (FOLDER / "logins").open("a") as logins:
                logins.write(".")
        if number == "4":
            (FOLDER / "held").touch()
            while not (FOLDER / "go").exists():
                time.sleep(0.05)
        response = answer(request)
        if response.status_code == 200 and number in {"2", "5"} - served:
            served.add(number)
            Session.objects.all().delete()
        return response

    return handle


def main():
    from django.contrib import admin
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.core.servers.basehttp import run
    from django.core.wsgi import get_wsgi_application
    from django.urls import path

    call_command("migrate", verbosity=0)
    User.objects.create_superuser("ada", "ada@harbour.test", PASSWORD)
    User.objects.bulk_create(User(username=f"sailor{n:03}", email=f"{n}@harbour.test") for n in range(299))
    admin.site.get_model_admin(User).list_per_page = 25
    urlpatterns.append(path("admin/", admin.site.urls))
    run("127.0.0.1", PORT, get_wsgi_application(), threading=True, on_bind=lambda port: (FOLDER / "up").touch())


if __name__ == "__main__":
    main()
