"""`doctor`."""

from typing import TYPE_CHECKING

import click

from memspace.client.cli.options import json_flag
from memspace.client.cli.output import print_json
from memspace.client.text import count

if TYPE_CHECKING:
    from memspace.client.doctor import Finding

_MARKS = {"ok": "good", "fixed": "good", "warning": "doubtful", "fault": "bad"}


@click.command(epilog="Example: memspace doctor --fix")
@click.option("--fix", is_flag=True, help="Mend what can be mended without losing anything.")
@json_flag
def doctor(fix: bool, as_json: bool) -> int:
    """Check that everything works, and say how to mend what does not.

    The exit status is 1 if there is a fault. What is not set up is none, nor is a sleeping device.
    """
    from memspace.client.cli.checklist import print_row
    from memspace.client.doctor import examine

    findings = []
    for finding in examine(fix=fix):
        findings.append(finding)
        if not as_json:
            message = f"{finding.message}{' Mended.' * (finding.state == 'fixed')}"
            print_row(
                _MARKS.get(finding.state, "absent"), finding.subject, [message], finding.remedy
            )
    healthy = all(finding.state != "fault" for finding in findings)
    if as_json:
        print_json({"healthy": healthy, "findings": findings})
    else:
        print(f"\n{_summary(findings)}")
    return int(not healthy)


def _summary(findings: "list[Finding]") -> str:
    states = [finding.state for finding in findings]
    parts = [count(states.count("fault"), "fault") if "fault" in states else "No faults"]
    parts += [count(states.count("warning"), "warning")] * ("warning" in states)
    parts += [f"{states.count('fixed')} mended"] * ("fixed" in states)
    return f"{', '.join(parts)}."
