from memspace.node.archive.preparing import prepare, prepare_each
from memspace.node.sources.events import Turn
from memspace.origin.record import Part
from memspace.privacy.redactor import Redactor
from support.fake_secrets import github_token, random_text


def test_turns_that_are_scanned_together_get_the_masks_that_each_gets_alone():
    value, token = random_text(24), github_token()
    exchanges = [
        ("echo $API_TOKEN", value),
        ("cat build-id", value),
        ("echo password:", f"é {token}"),
        (f"é {token}", "password:"),
        (value, ""),
    ]
    told = [
        ("claude", Turn(session_id="s", key=run, parts=[Part("command", run), Part("output", out)]))
        for run, out in exchanges
    ]
    together = [turn.redacted for turn in prepare_each(told, Redactor())]
    assert together == [prepare(*each, Redactor()).redacted for each in told]
    assert [sum(each.findings.values()) for each in together] == [1, 0, 1, 1, 0]
