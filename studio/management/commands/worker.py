from argparse import ArgumentParser
from typing import Any

from studio.management import base
from studio.serving.worker import DEFAULT_CONCURRENCY, work
from studio.web.logs import log_activity


class Command(base.Command):
    help = "Run a worker on its own, beside `serve --no-worker`. Start as many as you need."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--concurrency",
            type=base.positive,
            default=DEFAULT_CONCURRENCY,
            help="jobs at once (default: %(default)s)",
        )

    def run(self, concurrency: int, **options: Any) -> base.Report:
        log_activity()
        self.stderr.write("The worker is running. Press Ctrl-C to stop.", str)
        work(concurrency)
        return base.Report({}, "The worker stopped. The lines above give the cause.", ok=False)
