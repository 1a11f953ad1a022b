"""The JSON Schema of `report.json`. `make docs` publishes it."""

from __future__ import annotations

import json

from .model import Report


def schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Report.model_json_schema(mode="serialization"), indent=1)


if __name__ == "__main__":
    print(schema())
