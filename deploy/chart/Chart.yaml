apiVersion: v2
name: tallyflow
description: A Kubernetes controller that runs Argo Workflows manifests on a Postgres event log
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
