"""The JSON Schema of a case file, made from the types that the loader checks cases against."""

from typing import Any

import msgspec

from passbar.cases.schema import CaseSpec


def case_file_schema() -> dict[str, Any]:
    # Editors know draft 7 best, and nothing here needs a later one.
    (file,), definitions = msgspec.json.schema_components(
        [list[CaseSpec]], ref_template="#/definitions/{name}"
    )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "passbar cases",
        **file,
        "definitions": definitions,
    }
