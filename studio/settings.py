"""Django's settings, all derived from the few variables in docs/deployment.md."""

import os
import zlib
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from studio.system.home import open_home, operator_settings, secret_key

HOME = open_home()
OPERATOR = operator_settings(HOME)
os.environ.setdefault("CUEBOOK_TOKENIZERS", str(HOME / "tokenizers"))

DEBUG = False
SECRET_KEY = os.environ.get("CUEBOOK_SECRET_KEY") or secret_key(HOME)
USE_I18N = False
TIME_ZONE = "UTC"

# The address

PUBLIC_URL = os.environ.get("CUEBOOK_URL", "").strip().rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and not (_public.scheme in ("http", "https") and _public.hostname):
    raise ImproperlyConfigured(
        f"CUEBOOK_URL is {PUBLIC_URL!r}. Give a whole address, such as https://example.org/cuebook."
    )
PATH_PREFIX = _public.path
HTTPS = _public.scheme == "https"

ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *filter(None, [_public.hostname])]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc.lower()}"] if PUBLIC_URL else []
FORCE_SCRIPT_NAME = PATH_PREFIX or None
SESSION_COOKIE_NAME = "cuebook_session"
CSRF_COOKIE_NAME = "cuebook_csrf"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{PATH_PREFIX}/"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = HTTPS
SECURE_HSTS_SECONDS = 30 * 24 * 3600 if HTTPS else 0
# Whether a whole domain is HTTPS for good is for its owner to say, not for one application on it.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# Sign-in attempts are limited by user name: behind a proxy, everybody has the same address.
SILENCED_SYSTEM_CHECKS += ["axes.W006"]

# The application

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "axes",
    "django_htmx",
    "rest_framework",
    "memory.store",
    "annotation",
    "studio",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "studio.web.static_files.ServeStaticFiles",
    "studio.web.logs.log_requests",
    "studio.web.middleware.CompressPages",
    "studio.web.middleware.content_security_policy",
    "studio.web.middleware.cache_lookups",
    "studio.submissions.repeats.submit_once",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "studio.web.middleware.RequireSignIn",
    "studio.web.middleware.ExplainRefusals",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "studio.urls"
CSRF_FAILURE_VIEW = "studio.web.errors.csrf_failure"

# A wheel has these folders inside `studio`, and a checkout beside it.
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "studio.templatetags.cuebook",
                "studio.templatetags.grades",
                "studio.templatetags.imports",
                "studio.templatetags.llm",
                "studio.templatetags.questions",
                "studio.templatetags.transcript",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]


def _folder_of(package: str) -> Path:
    spec = PathFinder.find_spec(package)
    if spec is None or spec.origin is None:
        raise ImproperlyConfigured(f"{package} is not installed. Install Cuebook again.")
    return Path(spec.origin).parent


STATIC_URL = f"{PATH_PREFIX}/static/"
STATICFILES_DIRS = [
    _assets / "static",
    _folder_of("django_htmx") / "static",
    ("plotly", _folder_of("plotly") / "package_data"),
]
STATICFILES_FINDERS = ["django.contrib.staticfiles.finders.FileSystemFinder"]
WHITENOISE_USE_FINDERS = True

# Data

if _database_url := os.environ.get("DATABASE_URL"):
    _database = environ.Env.db_url_config(_database_url)
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "cuebook.sqlite3"}
if _database.get("ENGINE") == "django.db.backends.sqlite3":
    _database["ENGINE"] = "studio.system.sqlite"
    # Opening the file and reading its schema would cost each request 6 ms.
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        # A transaction that starts by reading cannot wait for the write lock later: it just fails.
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        # A typical turn fills just over half of a 4 KB page, which would waste the rest.
        "init_command": "PRAGMA page_size=16384; PRAGMA journal_mode=WAL; "
        "PRAGMA secure_delete=ON; PRAGMA journal_size_limit=67108864",
    }
elif _database.get("ENGINE") == "django.db.backends.postgresql":
    # Blind review's subqueries look costly to the planner, which then compiles for ten seconds.
    _database.setdefault("OPTIONS", {}).setdefault("options", "-c jit=off")
else:
    raise ImproperlyConfigured("DATABASE_URL must start with postgresql://, or be left unset.")
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

STORAGES: dict[str, dict[str, object]] = {
    "default": {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"location": HOME / "files"},
    }
    | {key.upper(): value for key, value in OPERATOR.get("storage", {}).items()},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if str(STORAGES["default"]["BACKEND"]).startswith("storages.") and not find_spec("storages"):
    raise ImproperlyConfigured("this storage needs the s3 extra: pip install '.[s3]' in the clone.")
# By default, django-storages holds the whole of an open file in memory.
AWS_S3_MAX_MEMORY_SIZE = 8 * 1024 * 1024
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FILES = 5_000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

BROKER_URL = os.environ.get("CELERY_BROKER_URL", "")
# Named after the database, since a job's id means nothing to another Cuebook on the same broker.
BROKER_QUEUE = f"cuebook-{zlib.crc32(os.fsencode(_database['NAME'])):08x}"

# People

LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AXES_FAILURE_LIMIT = 8
AXES_COOLOFF_TIME = 0.25
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True

# The API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "studio.accounts.authentication.BearerToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": [
        "studio.web.api_parsing.StorableJSONParser",
        "rest_framework.parsers.FormParser",
    ],
    "DEFAULT_PAGINATION_CLASS": "studio.web.api_pagination.ByKey",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "studio.web.api_errors.explain",
    # The schema describes the API, so OPTIONS has nothing to add.
    "DEFAULT_METADATA_CLASS": None,
    "URL_FORMAT_OVERRIDE": None,
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Cuebook",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "SCHEMA_PATH_PREFIX": "/api/v1/",
}

LOG_LEVEL = os.environ.get("CUEBOOK_LOG_LEVEL", "").strip().upper()
if LOG_LEVEL not in ("", "DEBUG", "INFO", "WARNING", "ERROR"):
    raise ImproperlyConfigured("CUEBOOK_LOG_LEVEL must be debug, info, warning or error.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "studio": {"level": LOG_LEVEL or "WARNING"},
        # Django logs each 404 as a warning, with its path, and sign-in links are paths.
        "django.request": {"level": "ERROR"},
        # While the broker is down it prints a traceback at each try. The heartbeat says it once.
        "celery.worker.consumer": {"level": "CRITICAL"},
    },
}
