import pytest

from memspace.node.recall.at_the_prompt import asked_by


@pytest.mark.parametrize(
    ("line", "about", "command"),
    [
        ("make || memspace fix", "line", "make"),
        ("make 2>&1 | tee log || memspace fix --json | jq .", "line", "make 2>&1 | tee log"),
        ("./old; cd app && make || memspace fix", "line", "cd app && make"),
        ("make; memspace fix", "line", "make"),
        ("make; or memspace fix", "line", "make"),
        ("make || { echo no; memspace fix; }", "line", "make"),
        ("if ! make; then memspace fix; fi", "line", "make"),
        ("for n in 1 2; do make || memspace fix; done", "line", "make"),
        ("(cd app; make) || memspace fix", "line", "(cd app; make)"),
        ("sh -c 'a; b || memspace fix' || memspace fix", "line", "sh -c 'a; b || memspace fix'"),
        ("make || an-alias", "line", "make"),
        ("sh build.sh", "line", "sh build.sh"),
        ("make 2>&1 | memspace fix", "input", "make 2>&1"),
        ("memspace fix | less", "earlier", ""),
        ("an-alias", "earlier", ""),
        ("clear; memspace fix", "earlier", ""),
        ("cd app && memspace fix", "earlier", ""),
        ("memspace run -- make || memspace fix", "earlier", ""),
    ],
)
def test_a_line_tells_which_failure_is_meant(line, about, command):
    assert asked_by(line) == (about, command)
