"""JUnit XML: a crash is an error, and a lacking op or a known failure is a skip."""

from xml.etree import ElementTree

from ..results import Result, Run, Verdict


def render(run: Run) -> str:
    tags = [_tag(result) for result in run.results]
    totals = {
        "tests": str(len(tags)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "skipped": str(tags.count("skipped")),
        "time": f"{sum(result.seconds for result in run.results):.3f}",
    }
    top = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(top, "testsuite", totals, name=run.name)
    for result, tag in zip(run.results, tags, strict=True):
        area = f"conformance.{result.id.partition('.')[0]}"
        names = {"classname": area, "name": result.id, "time": f"{result.seconds:.3f}"}
        case = ElementTree.SubElement(suite, "testcase", names)
        if tag:
            kind = f"known {result.verdict}" if result.in_baseline else str(result.verdict)
            detail = ElementTree.SubElement(case, tag, type=kind, message=result.summary)
            detail.text = result.explanation()
    ElementTree.indent(top)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(top, "unicode")}\n'


def _tag(result: Result) -> str | None:
    if result.is_surprise:
        return "error" if result.verdict is Verdict.CRASHED else "failure"
    return None if result.verdict is Verdict.PASSED else "skipped"
