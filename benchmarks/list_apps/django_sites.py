"""Django's admin for its own `sites` table, with a database that starts afresh on a request to `/`.

python benchmarks/list_apps/django_sites.py PORT
"""

import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.shortcuts import redirect
from django.urls import path

APPS = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles", "sites")
PROCESSORS = (
    "template.context_processors.request",
    "contrib.auth.context_processors.auth",
    "contrib.messages.context_processors.messages",
)
MIDDLEWARE = (
    "sessions.middleware.SessionMiddleware",
    "auth.middleware.AuthenticationMiddleware",
    "messages.middleware.MessageMiddleware",
)
settings.configure(
    DEBUG=True,
    SECRET_KEY="benchmark",
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    INSTALLED_APPS=[f"django.contrib.{name}" for name in APPS],
    MIDDLEWARE=[f"django.contrib.{name}" for name in MIDDLEWARE],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "file:sites?mode=memory&cache=shared"}},
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": [f"django.{name}" for name in PROCESSORS]},
        }
    ],
)
django.setup()


def start(request):
    from django.contrib.auth import login
    from django.contrib.auth.models import User
    from django.contrib.sites.models import Site

    call_command("flush", interactive=False, verbosity=0)
    Site.objects.get_or_create(domain="example.com", name="example.com")
    login(request, User.objects.create_superuser("admin"))
    return redirect("/admin/sites/site/")


if __name__ == "__main__":
    from django.contrib import admin

    urlpatterns = [path("", start), path("admin/", admin.site.urls)]
    call_command("migrate", verbosity=0)
    call_command("runserver", f"127.0.0.1:{sys.argv[1]}", use_reloader=False)
