"""The words for a fix's steps, which the command line and the MCP server share."""

from collections.abc import Iterator

from memspace.origin.recall import Fix, Step


def fix_steps(fix: Fix) -> Iterator[tuple[str, Step]]:
    """Each with its verb, and last the run that no longer showed the error."""
    for step in fix.steps:
        if step.ref != fix.passed.ref:
            failed = step.status == "failure"
            yield "edited" if step.kind == "edit" else "tried" if failed else "ran", step
    if any(step.ref == fix.passed.ref for step in fix.steps):
        yield "instead", fix.passed
    else:
        yield "gone in" if fix.passed.status == "failure" else "passed", fix.passed
