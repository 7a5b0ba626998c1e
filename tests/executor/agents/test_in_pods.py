"""Resource, http and data templates from manifest to outputs, on a real kubelet."""

import secrets

from tests.support.object_store import bucket

SETUP = """
{apiVersion: v1, kind: ServiceAccount, metadata: {name: maker}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: maker}
rules: [{apiGroups: [""], resources: [pods], verbs: [create, get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: maker}
roleRef: {kind: Role, name: maker}
subjects: [{kind: ServiceAccount, name: maker}]
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {header: Basic bWU6c2VzYW1l}}
"""

# A web server that wants the login me:sesame.
SERVER = """
apiVersion: v1
kind: Pod
metadata: {generateName: web-}
spec:
  terminationGracePeriodSeconds: 0
  activeDeadlineSeconds: 300
  containers:
  - name: web
    image: busybox
    command: [sh, -c, 'cd /tmp; echo /:me:sesame >auth; echo served >page; seq 99999 >big; httpd -fc auth']
    readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
"""

WORKFLOW = """
entrypoint: main
templates:
- name: main
  dag:
    tasks:
    - {name: serve, template: create}
    - {name: denied, template: delete, continueOn: {failed: true}}
    - {name: list, template: list}
    - name: fetch
      template: fetch
      dependencies: [serve, denied]
      withItems: [page, big]
      arguments: {parameters: [{name: url, value: "http://{{tasks.serve.outputs.parameters.ip}}/{{item}}"}]}
- name: create
  serviceAccountName: maker
  inputs: {artifacts: [{name: pod, path: /tmp/pod.yaml, s3: {key: FOLDER/pod.yaml}}]}
  resource:
    action: create
    manifestFrom: {artifact: {name: pod}}
    setOwnerReference: true
    successCondition: status.containerStatuses.0.ready == true
    failureCondition: status.phase in (Failed, Succeeded)
  outputs:
    parameters:
    - {name: ip, valueFrom: {jsonPath: "{.status.podIP}"}}
    - {name: owner, valueFrom: {jqFilter: '.metadata.ownerReferences[0] as $o | $o.uid'}}
- name: delete
  resource: {action: delete, flags: [pod, "{{pod.name}}"]}
- name: list
  data:
    source: {artifactPaths: {name: files, s3: {key: FOLDER}}}
    transformation: [{expression: 'filter(data, {# endsWith ".log"})'}]
- name: fetch
  inputs: {parameters: [{name: url}]}
  http:
    url: "{{inputs.parameters.url}}"
    headers: [{name: Authorization, valueFrom: {secretKeyRef: {name: login, key: header}}}]
"""


def test_each_kind_acts_from_its_pod_with_its_own_account(real):
    folder = f"files-{secrets.token_hex(4)}"  # Digits alone would be a number in YAML.
    for key in ("pod.yaml", "a.log", "deeper/b.log"):
        bucket(real.sandbox).put(f"{folder}/{key}", SERVER.encode())
    real.kubectl("apply", "-f", "-", stdin=SETUP)
    real.start()
    name = real.submit(WORKFLOW.replace("FOLDER", folder))
    ended = real.finished(name, seconds=280)
    nodes = {node["displayName"]: node for node in real.view(name)["status"]["nodes"].values()}
    real.kubectl("delete", "workflow", name)

    messages = {step: node["message"] for step, node in nodes.items() if node.get("message")}
    assert (ended["status"]["phase"], list(messages)) == ("Succeeded", ["denied"]), messages
    assert f'{real.namespace}:default" cannot delete resource "pods"' in messages["denied"]
    assert nodes["serve"]["outputs"]["parameters"][1]["value"] == ended["metadata"]["uid"]
    assert nodes["list"]["outputs"]["result"] == f'["{folder}/a.log","{folder}/deeper/b.log"]'
    assert (nodes["fetch(0:page)"]["type"], nodes["fetch(0:page)"]["outputs"]["result"]) == (
        "HTTP",
        "served\n",
    )
    assert nodes["fetch(1:big)"]["outputs"]["result"].endswith("99999\n")
    assert not real.sql("SELECT FROM history.events WHERE data::text LIKE '%bWU6c2VzYW1l%'")
