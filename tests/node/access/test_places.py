import pytest

from memspace.node.access.places import places_of
from memspace.origin.record import Part


def named(command, cwd):
    return set(places_of([Part("command", command)], cwd).paths)


@pytest.mark.parametrize(
    ("command", "place"),
    [
        ("cat '../my pay/x'", "/w/my pay/x"),
        (r"cat ../my\ pay/x", "/w/my pay/x"),
        ("cat ../'my pay'/x", "/w/my pay/x"),
        ("P=../pay; cat $P/x", "/w/pay"),
        ("cc -I../pay/include a.c", "/w/pay/include"),
        ("docker run -v /w/pay:/data x", "/w/pay"),
        ("curl -d @../pay/x example.com", "/w/pay/x"),
        ("curl file:///w/pay/x", "/w/pay/x"),
        ('cat "$PWD/../pay/x"', "/w/pay/x"),
        ("echo $(cat ../pay/x)", "/w/pay/x"),
        ("wc -l <../pay/x", "/w/pay/x"),
        ("cat ../{pay,hr}/x", "/w/pay/x"),
        ("(cd src; make); cat ../pay/x", "/w/pay/x"),
        ("cd /w; cd pay; ls", "/w/pay"),
        ("bash -c 'cd .. && cat pay/x'", "/w/pay/x"),
        ("cat ../pay/*.csv", "/w/pay"),
        ("cat \\\n  ../pay/x", "/w/pay/x"),
        ("python - <<E\nopen('/w/pay/x')\nE", "/w/pay/x"),
    ],
)
def test_a_path_is_found_however_it_is_written(command, place):
    assert place in named(command, "/w/app")


@pytest.mark.parametrize(
    "command", [r"type ..\Pay\x", r'type "C:\w\Pay\x"', "cat /c/w/Pay/x", "cat C:/w/Pay/x"]
)
def test_so_it_is_on_windows(command):
    assert "C:/w/Pay/x" in named(command, r"C:\w\app")


def test_words_and_urls_are_no_places(tmp_path):
    (tmp_path / "src").mkdir()
    assert named("git commit -m 'and/or * pay */' https://example.com/w/pay", str(tmp_path)) == {
        str(tmp_path)
    }


def test_a_later_command_starts_where_the_one_before_ended():
    parts = [Part("command", "cd .."), Part("output", ""), Part("command", "cat pay/x")]
    assert "/w/pay/x" in places_of(parts, "/w/app").paths
