import argparse
import importlib

from support import servers

from benchmarks import floor, race, report
from benchmarks.habits import HABITS

SECTIONS = ["s3-cloud", "s3-loopback", "gcs-cloud", "gcs-loopback"]
SECTIONS += ["floor", "habits", "local", "command_line", "memory", "http_libraries"]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description="Prints Markdown tables.")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--only", default="", metavar="REGEX", help="the workloads to run")
    parser.add_argument("--chart", metavar="FILE", help="draw the object-store ratios")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {min(unknown)}")
    servers.isolate_environment()
    print(report.versions(), flush=True)
    ratios = {}
    for section in arguments.sections or SECTIONS:
        print(f"\n### {section}\n", flush=True)
        if section == "habits":
            report.object_store(race.run("s3", "cloud", arguments.only, HABITS))
        elif section == "floor":
            floor.main(arguments.only)
        elif "-" in section:
            ratios[section] = report.object_store(race.run(*section.split("-"), arguments.only))
        else:
            importlib.import_module(f"benchmarks.{section}").main()
    if arguments.chart:
        report.chart(ratios, arguments.chart)


if __name__ == "__main__":
    main()
