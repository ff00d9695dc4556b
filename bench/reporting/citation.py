"""Say what a setup's figures were measured with, exactly enough to cite and to repeat them."""

from ..protocol.variants import VARIANTS
from ..records import ComponentRecord
from ..runs.comparable import Setup


def _release(setup: Setup) -> str:
    releases = {part.record.versions.get("latent-edit-bench", "") for part in setup.seeds}
    return f"latent-edit-bench {' and '.join(sorted(releases))}".strip()


def _with_version(name: str, component: ComponentRecord) -> str:
    return f"{name} version {component.version}" if component.version else name


def _versioned_editors(setup: Setup, labels: list[str]) -> list[str]:
    methods = {label: setup.methods[label] for label in labels if setup.methods[label].version}
    names = {label: label if label == method.name else f"{label} is {method.name}" for label, method in methods.items()}
    return [_with_version(names[label], method) for label, method in methods.items()]


def versions(setup: Setup, labels: list[str]) -> str:
    """Name the release, the protocol, and each component and shown method that has a version."""
    components = [_with_version(each.name, each) for each in setup.record.components.values() if each.version]
    parts = [f"protocol version {setup.record.settings.protocol_version}", *dict.fromkeys(components)]
    return f"Measured with {_release(setup)}: {', '.join(parts + _versioned_editors(setup, labels))}."


def _seeds(parts: list[Setup]) -> str:
    return f"seed{'s' * (len(parts) > 1)} {', '.join(str(part.record.settings.seed) for part in parts)}"


def _editor(setup: Setup, label: str) -> str:
    """Give a label, and in brackets whatever else a reader needs to repeat its figures."""
    method = setup.methods[label]
    parts = [part for part in setup.seeds if label in part.methods]
    facts = []
    if method.version:
        facts.append(f"version {method.version}" if label == method.name else _with_version(method.name, method))
    if len(parts) < len(setup.seeds):
        facts.append(f"{_seeds(parts)} only")
    if method.indices_from:
        facts.append("indices kept from another run")
    return f"{label} ({'; '.join(facts)})" if facts else label


def setup_sentence(setup: Setup) -> str:
    """Return a sentence for a paper's section on its experiments."""
    settings, predictors = setup.settings, setup.record.components["predictors"]
    protocol = [f"protocol version {settings['protocol_version']}", VARIANTS[settings["protocol"]].caption]
    protocol += ["exhaustive search" * (settings.get("search") == "exhaustive")]
    protocol += ["bfloat16" * (settings["precision"] == "bfloat16")]
    judge = f"the {predictors.name} predictors" + f" (version {predictors.version})" * bool(predictors.version)
    latents = f"{settings['samples']} test latents" if "samples" in settings else "the latents drawn"
    latents += " of our own" * bool(settings.get("latents"))
    editors = [_editor(setup, label) for label in setup.methods]
    return (
        f"We measured edits of {', '.join(setup.attributes)} with {_release(setup)} "
        f"({', '.join(filter(None, protocol))}) on {setup.name_of('generator')} with {judge}, on {latents} under "
        + "each of the " * bool(setup.pooled)
        + _seeds(setup.seeds)
        + f"; the {'editors are' if editors[1:] else 'editor is'} {', '.join(editors)}" * bool(editors)
        + "."
    )
