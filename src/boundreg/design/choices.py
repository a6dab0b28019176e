"""What a design decides from its rows, where the formula leaves it open."""

from collections.abc import Callable, Mapping
from typing import Any

DECIMALS = "single-precision numbers are read as decimals"
KNOTS_OF = "knots of "
NARROW_COLUMNS = "bytes in a number of a narrow column"


class Choices:
    """Such as a cycle's period, or that a term is a boolean. Each answer is plain JSON.

    A saved model holds its answers, and a question that it has no answer to stays unanswered. So a
    rule can be added or improved without changing the models that were fitted before it.
    """

    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        self.answers = dict(saved or {})
        self._is_final = saved is not None

    def answer(self, question: str, rule: Callable[[], Any]) -> Any:
        """None where there is nothing to add to the formula."""
        if not self._is_final and question not in self.answers and (found := rule()):
            self.answers[question] = found
        return self.answers.get(question)
