from argparse import ArgumentParser
from typing import Any

from studio.management import base


class Command(base.Command):
    help = "Run a worker on its own, beside `serve --no-worker`. Start as many as you need."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--concurrency", type=base.positive, default=4, help="jobs at once (default: 4)"
        )

    def run(self, concurrency: int, **options: Any) -> base.Report:
        from studio.serving.worker import work

        work(concurrency)
        return base.Report({}, "The worker stopped. The lines above give the cause.", ok=False)
