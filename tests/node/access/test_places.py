import pytest

from memspace.node.access.places import places_of, through_variables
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
        ("W=/w; cat $W/pay/x", "/w/pay/x"),
        ('export N=pay W=..; cat "${W}/$N"/x', "/w/pay/x"),
        ("A=/w; B=$A/pay; cat $B/x", "/w/pay/x"),
        ("for d in hr pay; do cat ../$d/x; done", "/w/pay/x"),
        ("all=(hr pay); cat /w/${all[1]}/x", "/w/pay/x"),
        ("W=$(realpath ..); cd $W; cat pay/x", "/w/pay/x"),
        ("set -x N pay; cat /w/$N/x", "/w/pay/x"),
        ("$n = 'pay'; cat /w/$n/x", "/w/pay/x"),
        ("cat >s <<E\nN=pay\ncat /w/$N/x\nE\nsh s", "/w/pay/x"),
        ("D=/w; D+=/pay; cat $D/x", "/w/pay/x"),
        ("cat ${D:-../pay}/x", "/w/pay/x"),
        ('cat "$(dirname $PWD)/pay/x"', "/w/pay/x"),
        ("cat $(git rev-parse --show-toplevel)/../pay/x", "/w/pay/x"),
        ("cd -P .. && cd -- pay", "/w/pay"),
        ("cd /a/b; cd -; cat ../pay/x", "/w/pay/x"),
        ("cd ..; cd app; cat $OLDPWD/pay/x", "/w/pay/x"),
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


@pytest.mark.parametrize(
    "command",
    [
        "cd; cat pay/x",
        "cat ${HOME%/}/pay/x",
        "cat ~/pa?/x",
        "cat ~/[op]ay/x",
        "python -c \"open(Path.home() / 'pay/x')\"",
    ],
)
def test_so_it_is_from_the_home_folder(command, home):
    (home / "pay").mkdir()
    assert f"{home}/pay/x" in named(command, "/w/app")


def test_words_and_urls_are_no_places(tmp_path):
    (tmp_path / "src").mkdir()
    assert named("git commit -m 'and/or * pay */' https://example.com/w/pay", str(tmp_path)) == {
        str(tmp_path)
    }


def test_a_later_command_starts_where_the_one_before_ended():
    parts = [Part("command", "cd .."), Part("output", ""), Part("command", "cat pay/x")]
    assert "/w/pay/x" in places_of(parts, "/w/app").paths


@pytest.mark.parametrize(
    ("command", "is_run"),
    [
        ("python3 -u tools/s.py", True),
        ("chmod +x tools/s.py && ./tools/s.py", True),
        ("uv run tools/s.py", True),
        ("tools/s.py", True),
        ("ruff check tools/s.py", False),
    ],
)
def test_a_script_counts_once_it_is_run(command, is_run):
    diff = "-open('/w/hr/x')\n+import os\n+print(open('/w/pay/x').read())"
    parts = [Part("edit", diff, path="tools/s.py"), Part("command", command)]
    assert {"/w/pay/x", "/w/hr/x"} & {*places_of(parts, "/w/app").paths} == {*["/w/pay/x"] * is_run}


def test_only_folders_that_exist_are_held_between_turns(tmp_path):
    held = {}
    through_variables([Part("command", f"D={tmp_path} KEY=/not/a/path")], "/w/app", held)
    assert held == {"D": [str(tmp_path)]}


def test_two_slashes_begin_a_path_too(tmp_path):
    assert str(tmp_path / "notes") in named(f"cat /{tmp_path}/notes", "/w/api")
