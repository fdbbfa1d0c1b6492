"""Write openapi.yaml from the code. `make openapi` runs this."""

import json
from pathlib import Path

import yaml

from calibrant.api.app import make_app
from calibrant.settings import Settings

# Through JSON, or YAML would write an anchor for every object that is used twice.
document = json.loads(json.dumps(make_app(Settings()).app.openapi()))
Path("openapi.yaml").write_text(
    yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=100), encoding="utf-8"
)
