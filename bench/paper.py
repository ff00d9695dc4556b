"""The groups of attributes whose commutativity DeCurvEd (Aoshima and Matsubara, CVPR 2023) reports."""

SEVERE = 90
"""A side effect of this many percent."""

Groups = tuple[tuple[str, ...], ...]


def _stylegan2(skin: str) -> Groups:
    """Table 3, then Table A2."""
    return (
        ("age", "gender"),
        (skin, "pitch"),
        ("bangs", "yaw"),
        ("gender", "bangs", "yaw"),
        ("age", skin, "pitch"),
        ("age", "bangs", "gender", skin, "yaw", "pitch"),
    )


TABLE_A1: Groups = (("smile", "yaw"), ("bangs", "pitch"), ("smile", "bangs", "yaw", "pitch"))
PAPER_GROUPS = (_stylegan2("race"), _stylegan2("skin_tone"), TABLE_A1)
