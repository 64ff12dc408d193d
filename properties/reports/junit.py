"""A result as JUnit XML: a test case per invariant, and one for each problem with the run."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..history.text import printable
from ..search.findings import Counterexample, Finding
from ..search.results import Result
from ..targets.target import in_words
from . import text


def junit(result: Result) -> str:
    target, root = result.target.name, Element("testsuites")
    suite = _add(root, "testsuite", name=f"sessionspec {target}", time=f"{result.seconds:.2f}")
    _add(_add(suite, "properties"), "property", name="seed", value=str(result.seed))
    for name, verdict in result.judgements.items():
        status = verdict.status
        case = _add(suite, "testcase", classname=target, name=name)
        found = [each for each in result.breaking(name) if each.known == (status == "known")]
        if status == "broken":
            _add(case, "failure", _histories(found, result), message=text.in_one_line(found[0]))
        elif status == "known":
            message = f"known: {found[0].reason or text.in_one_line(found[0])}"
            _add(case, "skipped", _histories(found, result), message=message)
        elif status == "not-applicable":
            needs = in_words(result.target.invariants[name].lacking(result.target.capabilities))
            _add(case, "skipped", message=f"not applicable: needs {needs}")
        elif status == "unexercised":
            _add(case, "skipped", message="unexercised: no step put it to the test")
        elif status == "unchecked":
            _add(case, "skipped", message=f"unchecked: {'; '.join(verdict.unchecked)}")
        elif status == "waived" and verdict.unchecked:
            _add(case, "skipped", message=f"waived by {'; '.join(verdict.waivers)}")
        elif status == "waived":
            _add(case, "system-out", "\n".join(f"waived by {each}" for each in verdict.waivers))
    for number, problem in enumerate(result.problems, 1):
        case = _add(suite, "testcase", classname=target, name=f"problem {number}")
        _add(case, "error", message=problem)
    _add(
        suite,
        "system-out",
        "\n".join([text.faults(result) or "", *text.caveats(result), *text.warnings(result)]),
    )
    counted = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for total, tag in counted.items():
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, body: str = "", **attributes: str) -> Element:
    """XML has no way to write NUL or a lone surrogate, so they are spelled out."""
    element = SubElement(parent, tag, {key: printable(value) for key, value in attributes.items()})
    element.text = "\n".join(map(printable, body.split("\n")))
    return element


def _histories(found: list[Counterexample], result: Result) -> str:
    return "\n".join(text.told(Finding(each), result.target) for each in found)
