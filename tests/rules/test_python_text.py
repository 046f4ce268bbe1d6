import ast
import warnings

import pytest

from simlayer.core.python_text import parse_expression


def test_only_the_warnings_of_text_parsed_here_are_silenced():
    for _ in range(2):  # the second time, the program's filter is the newer one
        warnings.simplefilter("error")
        assert ast.literal_eval(parse_expression(r"'\d'")) == r"\d"
    with pytest.raises(SyntaxError, match="invalid escape"):
        ast.parse(r"'\d'")


def test_a_number_that_is_too_long_to_print_is_refused_in_any_base():
    assert len(str(ast.literal_eval(parse_expression("0x" + "f" * 3570)))) == 4299
    with pytest.raises(SyntaxError, match="too many digits"):
        parse_expression("[0x" + "f" * 3600 + "]")
