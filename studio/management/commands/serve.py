import threading
import webbrowser
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from memory.errors import Refused
from memory.store.projects import ensure_project
from studio.accounts.credentials import local_owner, sign_in_url
from studio.imports.enqueue import import_job
from studio.imports.watching import FolderWatcher, watch_all
from studio.jobs.queue import start
from studio.management import base
from studio.serving import address
from studio.serving.supervisor import supervised
from studio.serving.worker import recover_jobs, work
from studio.system.startup import import_application
from studio.web.logs import log_activity


class Command(base.Command):
    help = "Start Cuebook and print a sign-in link. Ctrl-C stops it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "paths",
            nargs="*",
            type=Path,
            metavar="PATH",
            help="a file or folder of runs, to import into a project named after it",
        )
        add("--watch", action="store_true", help="go on importing files as they appear and grow")
        add("--host", default=address.DEFAULT_HOST, help="where to listen (default: %(default)s)")
        add("--port", type=int, help=f"default: {address.DEFAULT_PORT}, or any if that is taken")
        add("--no-browser", action="store_true", help="do not open a browser")
        add("--no-worker", action="store_true", help="leave jobs to `cuebook worker` processes")
        add("--processes", type=base.positive, default=1, help="web processes (default: 1)")

    def run(self, paths: list[Path], host: str, port: int | None, **options: Any) -> base.Report:
        # Before the children start, so that they share one copy of the application.
        import_application()
        from studio.serving.web import WebServer

        log_activity()
        if missing := [str(path) for path in paths if not path.exists()]:
            raise Refused(f"{missing[0]} does not exist. Give a file or a folder of runs.")
        if options["watch"] and not paths:
            raise Refused("Say what to watch, as in `cuebook serve runs/ --watch`.")
        listener = address.listen(host, port)
        address.announce(listener)
        owner = local_owner()
        jobs = [
            import_job(owner, ensure_project(project_name(path), owner)[0], [path.resolve()])
            for path in paths
        ]
        with supervised() as children:
            children.start("web server", lambda: WebServer(listener, options["processes"]).run())
            listener.close()
            self.greet(sign_in_url(owner, address.base_url()), options["json"])
            if not options["no_worker"]:
                children.start("worker", work, recover_jobs)
            for job in jobs:
                start(job)
            if options["watch"]:
                watchers = [
                    FolderWatcher(p.resolve(), job) for p, job in zip(paths, jobs, strict=True)
                ]
                children.start("watcher", partial(watch_all, watchers))
            if not options["no_browser"]:
                # It gets a link of its own, so that the printed one still works.
                link = sign_in_url(owner, address.base_url())
                link += f"?project={quote(jobs[0].project.slug)}" if len(jobs) == 1 else ""
                threading.Thread(target=open_in_window, args=(link,), daemon=True).start()
            raise Refused(f"The {children.watch()} stopped. The lines above give the cause.")
        raise SystemExit

    def greet(self, link: str, as_json: bool) -> None:
        greeting = f"Cuebook is running. Sign in with this link, which works once:\n\n  {link}\n\n"
        document = msgspec.json.encode({"url": link}).decode()
        self.stdout.write(document if as_json else f"{greeting}Press Ctrl-C to stop.")
        self.stdout.flush()


def project_name(path: Path) -> str:
    path = path.resolve()
    return (path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem) or "runs"


def open_in_window(link: str) -> None:
    """A text browser, which is what Python falls back to, would take over the terminal."""
    try:
        browser = webbrowser.get()
    except webbrowser.Error:
        return
    if (
        not isinstance(browser, webbrowser.Elinks)
        and type(browser) is not webbrowser.GenericBrowser
    ):
        browser.open(link)
