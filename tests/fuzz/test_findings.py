"""Inputs that once broke a parser."""

import pytest

from memspace.node.local.settings import load_settings
from memspace.node.sources.common.tool_calls import FileEdit, split_patch
from memspace.node.system.address import Address
from memspace.node.system.config import ConfigError
from memspace.origin.errors import BadInput
from memspace.origin.failures.lines import error_lines, shows
from memspace.origin.times import Period, mentioned_periods


def test_a_move_to_nowhere_is_an_edit_of_the_old_file():
    assert split_patch("*** Update File: a\n*** Move to:") == [FileEdit("a", "*** Move to:")]


@pytest.mark.parametrize("value", ["[" * 2000, "9" * 5000], ids=["deep", "long"])
def test_a_monstrous_value_in_the_config_is_a_config_error(tmp_path, value):
    (tmp_path / "config.toml").write_text(f"a = {value}")
    with pytest.raises(ConfigError):
        load_settings(tmp_path / "config.toml")


@pytest.mark.parametrize("word", ["aprİl", "aprıl", "auguſt"])
def test_a_month_in_letters_that_only_fold_to_english_is_no_month(word):
    assert mentioned_periods(f"{word} or june") == [Period(None, 6, None)]


def test_only_an_ipv6_address_stands_in_brackets():
    with pytest.raises(BadInput):
        Address.parse("[127.0.0.1%lo]")


def test_an_error_whose_longest_word_holds_a_digit_is_recognised():
    output = "fatal: no module oauth2client"
    assert shows(output, error_lines(output))
