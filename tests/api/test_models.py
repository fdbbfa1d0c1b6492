from tests.support.calls import ONE_BLOB, create, describe, forecast, label, refused, snapshot


def test_creating_twice_changes_nothing(either_service, model):
    assert create(either_service, model, **ONE_BLOB).status_code == 201
    label(either_service, model)
    before = snapshot(either_service, model)
    assert create(either_service, model, **ONE_BLOB).status_code == 200
    assert snapshot(either_service, model) == before


def test_only_maturity_may_change_once_there_are_labels(service, model):
    create(service, model)
    assert create(service, model, **ONE_BLOB).json()["state_bytes"] == 808
    label(service, model)
    refused(create(service, model, **ONE_BLOB | {"n_bins": 21}), 409, "n_bins", "new name")
    changed = create(service, model, **ONE_BLOB, maturity_seconds=60).json()
    assert (changed["parameters"]["maturity_seconds"], changed["n_observations"]) == (60, 2)


def test_waiting_labels_are_released_only_on_request(service, model):
    create(service, model, maturity_seconds=60)
    label(service, model)
    refused(create(service, model), 409, "2 labels waiting", '"maturity_seconds": null')
    assert create(service, model, maturity_seconds=None).json()["waiting_observations"] == 0


def test_a_description_has_the_evidence_and_the_scores(service, model):
    create(service, model, **ONE_BLOB)
    label(service, model)
    found = describe(service, model)
    sizes = ("n_updates", "n_observations", "effective_observations", "occupied_bins")
    assert [found[name] for name in sizes] == [1, 2, 2, 2]
    assert found["bins"]["positives"][18] == 1
    # Each label is scored before it is learned, when the answer was still the raw forecast.
    assert found["scores"]["calibrated"] == found["scores"]["raw"]
    assert round(found["scores"]["raw"]["brier"], 12) == 0.025


def test_a_reset_keeps_the_parameters_and_a_delete_does_not(either_service, model):
    service = either_service
    parameters = create(service, model, **ONE_BLOB).json()["parameters"]
    label(service, model)
    reset = service.http.delete("/state", params={"model": model}).json()
    assert (reset["parameters"], reset["n_observations"]) == (parameters, 0)
    assert forecast(service, model).json()["status"] == "cold"
    assert service.http.delete(f"/models/{model}").status_code == 204
    refused(service.http.delete(f"/models/{model}"), 404)
    refused(service.http.delete("/state", params={"model": model}), 404)


def test_deleting_the_state_of_all_models_is_not_possible(service):
    refused(service.http.delete("/state"), 422, "model: is required")


def test_the_list_is_paged_and_searched(either_service, model):
    names = [f"{model}:{number}" for number in range(5)]
    for name in reversed(names):
        create(either_service, name)
    pages, after = [], ""
    while after is not None:
        query = {"search": model.upper(), "limit": 2, "after": after}
        page = either_service.http.get("/models", params=query).json()
        pages.append([entry["model"] for entry in page["models"]])
        after = page["next"]
    assert pages == [names[:2], names[2:4], names[4:]]
