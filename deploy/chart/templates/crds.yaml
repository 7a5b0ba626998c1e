{{- /*
Each CRD is rendered only if the cluster lacks it or this release made it, so Argo's are left as they are. Helm's own
crds/ folder would not do: Helm 4 applies it over whatever is there.
*/ -}}
{{- if and .Values.installCRDs (not .Values.workflowNamespace) }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- $served := $.Capabilities.APIVersions.Has (printf "%s/v1alpha1/%s" $crd.spec.group $crd.spec.names.kind) }}
{{- $found := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $found }}
{{- $owner := printf "%s/%s" (get $marks "meta.helm.sh/release-namespace") (get $marks "meta.helm.sh/release-name") }}
{{- if or (not (or $served $found)) (eq $owner (printf "%s/%s" $.Release.Namespace $.Release.Name)) }}
{{- /* Deleting a CRD deletes every workflow. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := set $crd.metadata "annotations" $keep }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
