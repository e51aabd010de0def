{{- if .Values.rbac.create -}}
apiVersion: {{ include "shop.rbac.apiVersion" . }}
kind: {{ if .Values.rbac.wide }}Cluster{{ end }}Role
metadata:
  name: {{ include "shop.fullname" . }}-reader
  labels:
    {{- include "shop.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources:
      - pods
    verbs: ["get", "list"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "shop.fullname" . }}
roleRef:
  kind: Role
  name: {{ include "shop.fullname" . }}-reader
subjects:
  - kind: ServiceAccount
    name: {{ include "shop.serviceAccountName" . }}
    namespace: {{ .Release.Namespace }}
{{- end }}
