{{- /*
Deleting a CRD deletes its objects, and applying the chart's CRD would replace Argo's schema. So each is rendered only if
it is missing or is still the one that this release created, and Helm keeps it when it is removed from the release.
*/}}
{{- define "tiphys.crdDescription" -}}
{{ (first .spec.versions).schema.openAPIV3Schema.description }}
{{- end }}

{{- if .Values.crds.install }}
{{- range $chartCrd := (.Files.Get "files/crds.yaml" | fromYaml).items }}
{{- $kind := printf "%s/%s/%s" .spec.group (first .spec.versions).name .spec.names.kind }}
{{- $shouldRender := not ($.Capabilities.APIVersions.Has $kind) }}
{{- with lookup .apiVersion .kind "" .metadata.name }}
{{- $shouldRender = and
  (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" .) $.Release.Name)
  (eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" .) $.Release.Namespace)
  (eq (include "tiphys.crdDescription" .) (include "tiphys.crdDescription" $chartCrd)) }}
{{- end }}
{{- if $shouldRender }}
{{- $_ := set .metadata "annotations" (dict
  "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
