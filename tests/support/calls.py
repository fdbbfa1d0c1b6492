"""Small requests, for tests that care about something else than their contents."""

ROWS = {"probabilities": [0.2, 0.9], "outcomes": [0, 1], "prediction_times": 1000}
ONE_BLOB = {"method": "isotonic", "n_bins": 20, "half_life_seconds": 86_400}


def label(service, model, key=None, **fields):
    headers = {"Idempotency-Key": key} if key else {}
    return service.http.post("/labels", json={"model": model} | ROWS | fields, headers=headers)


def forecast(service, model, **fields):
    return service.http.post("/calibrate", json={"model": model, "probabilities": [0.2]} | fields)


def create(service, model, **parameters):
    return service.http.put(f"/models/{model}", json=parameters)


def describe(service, model):
    return service.http.get(f"/models/{model}").raise_for_status().json()


def count(service, model):
    return describe(service, model)["n_observations"]


def snapshot(service, model):
    return service.http.get("/state", params={"model": model}).raise_for_status().json()


def restore(service, model, document, **headers):
    return service.http.put("/state", params={"model": model}, json=document, headers=headers)


def refused(response, status, *words):
    """Check that this is a problem document whose detail holds the words."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    for word in words:
        assert word in problem["detail"], problem
    return problem
