"""Runs the same data through each tool in turn, on loopback, and prints one table."""

import argparse
import json
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.peers.cuebook import Cuebook, OtherCuebook
from benchmarks.peers.inspect_viewer import Inspect
from benchmarks.peers.label_studio import LabelStudio
from benchmarks.peers.measuring import ROWS, Bench
from benchmarks.peers.phoenix import Phoenix
from benchmarks.peers.potato import Potato
from benchmarks.peers.scout import Scout
from tests.support.browser import QUIET
from tests.support.corpus import CORPUS
from tests.support.requirements import CHROMIUM

TOOLS = {tool.name: tool for tool in (Cuebook, Phoenix, LabelStudio, Inspect, Scout, Potato)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="for the peers' environments and data: 5 GB")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--tau", type=Path, default=CORPUS / "tau-bench" / "gpt-4o-airline.json")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="another Cuebook")
    options = parser.parse_args()
    tools = [TOOLS[name](options.scratch.resolve()) for name in options.tools]
    if options.beside:
        tools.append(OtherCuebook(options.scratch.resolve(), options.beside))
    for tool in tools:
        tool.install()

    figures = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        bench = Bench(browser, json.loads(options.tau.read_bytes()))
        for tool in tools:
            figures[tool.name] = {}
            for row, value in bench.measure(tool):
                print(f"{tool.name}: {ROWS[row]}: {value:.4g}", file=sys.stderr)
                figures[tool.name][row] = f"{float(f'{value:.3g}'):,g}"

    print(f"| | {' | '.join(figures)} |\n|---|{'--:|' * len(figures)}")
    for row, title in ROWS.items():
        print(f"| {title} | {' | '.join(each.get(row, '') for each in figures.values())} |")


main()
