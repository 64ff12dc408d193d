"""A result as JUnit XML: a test case per invariant, and one for each problem with the run."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..invariants import INVARIANTS
from ..notation import printable
from ..results import Finding, Result
from . import text


def junit(result: Result) -> str:
    target, root = result.target.name, Element("testsuites")
    suite = _add(root, "testsuite", name=f"sessionspec {target}", time=f"{result.seconds:.2f}")
    _add(_add(suite, "properties"), "property", name="seed", value=str(result.seed))
    for name, status in result.invariants.items():
        case = _add(suite, "testcase", classname=target, name=name)
        found = [finding for finding in result.findings if finding.violation.invariant == name]
        if new := [finding for finding in found if not finding.known]:
            _add(case, "failure", _histories(new, target), message=new[0].violation.message)
        elif found:
            message = f"known: {found[0].violation.message}"
            _add(case, "skipped", _histories(found, target), message=message)
        elif status == "not-applicable":
            needs = INVARIANTS[name].unlocked_by(result.target)
            _add(case, "skipped", message=f"not applicable: needs {needs}")
        elif status == "unexercised":
            _add(case, "skipped", message="unexercised: no step put it to the test")
    for number, problem in enumerate(result.problems, 1):
        case = _add(suite, "testcase", classname=target, name=f"problem {number}")
        _add(case, "error", message=problem)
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


def _histories(findings: list[Finding], target: str) -> str:
    return "\n".join(
        text.failure(finding.violation)
        + (f"\nreplay: {text.replay_command(finding.path, target)}\n" if finding.path else "")
        for finding in findings
    )
