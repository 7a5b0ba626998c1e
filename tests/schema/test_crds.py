from tally_schema.crds import manifests


def test_the_kinds_have_argos_names():
    assert [
        (crd["metadata"]["name"], crd["spec"]["scope"], crd["spec"]["names"]["shortNames"])
        for crd in manifests()
    ] == [
        ("workflows.argoproj.io", "Namespaced", ["wf"]),
        ("workflowtemplates.argoproj.io", "Namespaced", ["wftmpl"]),
        ("clusterworkflowtemplates.argoproj.io", "Cluster", ["clusterwftmpl", "cwft"]),
        ("cronworkflows.argoproj.io", "Namespaced", ["cwf", "cronwf"]),
        ("workfloweventbindings.argoproj.io", "Namespaced", ["wfeb"]),
    ]


def test_the_api_server_is_told_to_keep_a_workflows_spec_and_status_as_written():
    [version] = manifests()[0]["spec"]["versions"]
    assert "subresources" not in version
    for part in ("spec", "status"):
        schema = version["schema"]["openAPIV3Schema"]["properties"][part]
        assert schema["x-kubernetes-preserve-unknown-fields"]
        assert "properties" not in schema
