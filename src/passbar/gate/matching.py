"""Finds an unnamed case again when its id has changed, as it does when another comes to share its input."""

from collections.abc import Mapping, Sequence

from passbar.results import CaseResult


def new_ids(fingerprints: Mapping[str, str], cases: Sequence[CaseResult]) -> dict[str, str]:
    """From `fingerprints` by earlier id, each id that one of `cases` has exchanged for another."""
    newcomers = {
        case.fingerprint: case.id for case in cases if case.id not in fingerprints and case.id != case.name
    }
    if not newcomers:
        return {}
    present = {case.id for case in cases}
    return {
        key: newcomers.pop(fingerprint)
        for key, fingerprint in fingerprints.items()
        if key.startswith("#") and key not in present and fingerprint in newcomers
    }
