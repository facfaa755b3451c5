import pytest

from memspace.node.archive.reader import hide_home
from support.copies import memory_of

WINDOWS = r"C:\Users\Ann"


@pytest.mark.parametrize(
    ("home", "text", "hidden"),
    [
        (WINDOWS, r"C:\Users\Ann\a", r"~\a"),
        (WINDOWS, r"c:\users\ANN\a", r"~\a"),
        (WINDOWS, "C:/Users/Ann/a", "~/a"),
        (WINDOWS, r'"C:\\Users\\Ann\\a"', r'"~\\a"'),
        (WINDOWS, "cd /c/Users/Ann /mnt/c/Users/Ann /cygdrive/c/Users/Ann", "cd ~ ~ ~"),
        (WINDOWS, "file:///c%3A/Users/Ann/a C%3A%5CUsers%5CAnn%5Ca", "file:///~/a ~%5Ca"),
        (WINDOWS, "C--Users-Ann-api c-Users-Ann-api --C--Users-Ann-api--", "~-api ~-api ~-api--"),
        (r"\\nas\homes\ann", r"\\nas\homes\ann\a", r"~\a"),
        ("/home/ann", "/home/ann/.claude/projects/-home-ann-api/", "~/.claude/projects/~-api/"),
        ("/home/ann", "--home-ann-api--\nhome-ann-api\n-home-ann", "~-api--\n~-api\n~"),
        ("/home/ann", "%2Fhome%2Fann%2Fa %2fhome%2fann", "~%2Fa ~"),
        ("/home/ann", r"file:///home/ann/a \/home\/ann\/a", r"file://~/a ~\/a"),
        ("/Users/a.b_c", "-Users-a-b-c-api --Users-a.b_c-api--", "~-api ~-api--"),
        ("/home/zoë b", r"/home/zo%C3%AB%20b/a /home/zo\u00eb b -home-zo--b-api", "~/a ~ ~-api"),
        ("/home/ann", r"\\wsl$\Ubuntu\home\ann\a", r"\\wsl$\Ubuntu~\a"),
        ("/home/ann", "undo/%home%ann%a.py", "undo/~%a.py"),
        (WINDOWS, "undo/C%%Users%Ann%a.py", "undo/~%a.py"),
        ("/root", "projects/-root-api", "projects/~-api"),
    ],
)
def test_each_spelling_is_hidden(home, text, hidden):
    assert hide_home(text, home) == hidden == hide_home(hidden, home)


@pytest.mark.parametrize(
    ("home", "text"),
    [
        (WINDOWS, r"C:\Users\Anna D:\Users\Ann C:\Users\Ann.old"),
        ("/home/ann", "/home/anna /home/ann-marie /home/Ann -home-anna myhome-ann"),
        ("/root", "ls --root-dir -root, the root-cause of /rooted"),
    ],
)
def test_other_names_are_left_alone(home, text):
    assert hide_home(text, home) == text


def test_the_folder_behind_a_linked_home_is_hidden_too(tmp_path, monkeypatch):
    (tmp_path / "disk").mkdir()
    (tmp_path / "ann").symlink_to(tmp_path / "disk")
    monkeypatch.setenv("HOME", str(tmp_path / "ann"))
    assert hide_home(f"{tmp_path}/ann/a {tmp_path}/disk/a") == "~/a ~/a"


def test_a_home_at_the_root_hides_nothing(monkeypatch):
    monkeypatch.setenv("HOME", "/")
    assert hide_home("/etc/a-b") == "/etc/a-b"


@pytest.mark.parametrize("titled", [False, True])
def test_a_title_that_would_be_cut_inside_it_hides_it(desk, laptop, monkeypatch, titled):
    text = f"{'y' * (100 - len(str(desk.folder)))} {desk.folder}/a.py"
    session = desk.transcript("orders")
    (session.title(text).prompt("go") if titled else session.prompt(text)).save()
    desk.sync()
    desk.devices.share_all("laptop")
    with memory_of(laptop) as memory:
        monkeypatch.setenv("HOME", str(desk.folder))
        assert "~/a.py" in [each.title.split()[-1] for each in memory.sessions().sessions]
