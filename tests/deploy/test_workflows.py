from tests.deploy.manifests import ROOT, run


def test_the_workflows_pass_actionlint():
    assert run("actionlint", *(ROOT / ".github/workflows").iterdir()) == ""
