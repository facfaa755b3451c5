"""The shell variables that commands assign, as far as their text tells."""

import re
from collections.abc import Iterator, Mapping

_VALUE = r"""(?:[^\s'"\\;&|<>()`]++|\\.|'[^'\n]*+'|"[^"\n]*+")++"""
_ASSIGNMENT = rf"""(?x)(?<![\w-])(?:
      (\w++)="?(?:\$\(|`)\S++([^)`\n]*+)       # a command's output, which its arguments stand for
    | (\w++)=\(([^)]*+)                        # an array
    | (\w++\+?)=({_VALUE})
    | for\ (\w++)\ in\ ([^;\n]++)
    | set\ (?:-\w++\ )*+(\w++)\ ([^;\n]++)     # fish
    | \$(?:env:)?(\w++)\ *=\ *({_VALUE})       # PowerShell
)"""
_USE = r"\$\{(\w+)(?::?[-=]([^}]*)|[^}]*)\}|\$(?:env:)?(\w+)"
_MOST_VALUES = 32


class Variables:
    """Those of one turn. Each may have several values, as in a loop."""

    def __init__(self, inherited: Mapping[str, list[str]]) -> None:
        self._inherited = inherited
        self._assigned: dict[str, list[str]] = {}
        self._unread: list[str] = []
        """Most turns use no variable, so their commands are read only on demand."""
        self.left = "-"
        """The folder before the last `cd`."""
        self.used: set[str] = set()
        """Those that were inherited."""

    def note(self, command: str) -> None:
        if "=" in command or "for " in command or "set " in command:
            self._unread.append(command)

    def assigned(self) -> dict[str, list[str]]:
        unread, self._unread = self._unread, []
        for command in unread:
            seen = set()
            for groups in re.findall(_ASSIGNMENT, command):
                name, words = [*filter(None, groups), ""][:2]
                if name.endswith("+"):
                    name, words = name[:-1], f"${{{name[:-1]}}}{words}"
                bare = (re.sub(r"""['"]|\\(?= )""", "", word) for word in re.findall(_VALUE, words))
                values = [value for word in bare for value in self.filled_in(word)]
                earlier = self._assigned[name] if name in seen else []
                self._assigned[name] = (earlier + values)[-_MOST_VALUES:]
                seen.add(name)
        return self._assigned

    def filled_in(self, word: str) -> list[str]:
        """Each reading of it. A variable that is not known stays as it is."""
        readings, end = [""], 0
        for use in re.finditer(_USE, word) if "$" in word else ():
            if values := [*self._values(use[1] or use[3]), *filter(None, [use[2]])]:
                before, end = word[end : use.start()], use.end()
                readings = [start + before + value for start in readings for value in values]
                del readings[_MOST_VALUES:]
        return [reading + word[end:] for reading in readings]

    def _values(self, name: str) -> Iterator[str]:
        """None is longer than a path, or `A=$A$A` would double it each time."""
        if name == "OLDPWD":
            return iter([self.left])
        if name in self._inherited:
            self.used.add(name)
        values = self.assigned().get(name, self._inherited.get(name, ()))
        return (value for value in values if len(value) < 1000)
