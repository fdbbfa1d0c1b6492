"""HTTP: schemas, routes, problems and access."""
