"""How a table names the attributes: by their initials, as the paper does, or in full where that would not do."""

from collections.abc import Sequence

MOST_ABBREVIATED = 10
LONGEST_ABBREVIATION = 6


def _shortest(name: str, names: Sequence[str]) -> str:
    for length in range(1, 4):
        if sum(other[:length].lower() == name[:length].lower() for other in names) == 1:
            return name[:length].capitalize()
    return name


class AttributeNames:
    """Gives each attribute the name under which a table shows it.

    >>> AttributeNames(["age", "smile", "skin_tone"]).legend
    'A: age, Sm: smile, Sk: skin_tone.'
    >>> AttributeNames(["Wearing_Necktie", "Wearing_Necklace"])["Wearing_Necktie"]
    'Wearing_Necktie'
    """

    def __init__(self, attributes: Sequence[str]) -> None:
        self._short = {name: _shortest(name, attributes) for name in attributes}
        are_too_long = any(len(letters) > LONGEST_ABBREVIATION for letters in self._short.values())
        self.are_in_full = are_too_long or len(attributes) > MOST_ABBREVIATED

    def __getitem__(self, name: str) -> str:
        return name if self.are_in_full else self._short[name]

    def of_group(self, group: Sequence[str]) -> str:
        return (" + " if self.are_in_full else "+").join(self[name] for name in group)

    @property
    def legend(self) -> str:
        """The note that explains the abbreviations, if there are any."""
        if self.are_in_full:
            return ""
        return ", ".join(f"{letters}: {name}" for name, letters in self._short.items()) + "."
