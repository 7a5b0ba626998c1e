# Written by `make manifests` from the chart. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [controller.yaml, rbac.yaml, server.yaml, settings.yaml, user-roles.yaml]
