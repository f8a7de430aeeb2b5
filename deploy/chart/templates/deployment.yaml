apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tiphys.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "tiphys.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "tiphys.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $annotations := deepCopy .Values.podAnnotations }}
      {{- /* These settings require a restart. The controller reloads all others. */}}
      {{- with pick .Values.settings "instanceID" "namespace" "persistence" "metricsConfig" }}
      {{- $_ := set $annotations "tiphys.io/start-up-settings" (toJson . | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: tiphys
      # A Service named `temporal` in this namespace would otherwise add variables that start with TEMPORAL_.
      enableServiceLinks: false
      {{- with .Values.images.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tiphys.selector" . | nindent 14 }}
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with concat (include "tiphys.temporalVolumes" .Values.temporal | fromYamlArray) (.Values.extraVolumes | default list) }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ .Values.images.controller | quote }}
          imagePullPolicy: {{ .Values.images.pullPolicy }}
          args:
            - controller
            - {{ print "--executor-image=" .Values.images.executor | quote }}
            - {{ print "--configmap=" .Values.configMap | quote }}
            - "--loglevel={{ .Values.logLevel }}"
            {{- if .Values.managedNamespace }}
            - {{ print "--managed-namespace=" .Values.managedNamespace | quote }}
            {{- else if .Values.namespaced }}
            - "--namespaced"
            {{- end }}
            {{- if .Values.temporal.allowCancel }}
            - "--allow-temporal-cancel"
            {{- end }}
            {{- with .Values.temporal.nexusTaskQueue }}
            - {{ print "--nexus-task-queue=" . | quote }}
            {{- end }}
            {{- range .Values.sharedCaches }}
            - {{ print "--shared-cache=" . | quote }}
            {{- end }}
            {{- if .Values.codec.enabled }}
            - "--codec-port=8081"
            {{- range .Values.codec.origins }}
            - {{ print "--codec-origin=" . | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.temporalSteps }}
            {{- range .allowTaskQueues }}
            - {{ print "--allow-task-queue=" . | quote }}
            {{- end }}
            {{- range .allowNexusEndpoints }}
            - {{ print "--allow-nexus-endpoint=" . | quote }}
            {{- end }}
            {{- range .remoteCodecs }}
            - {{ print "--remote-codec=" . | quote }}
            {{- end }}
            {{- if and .graceSeconds (or .allowTaskQueues .allowNexusEndpoints) }}
            - "--callee-grace-seconds={{ .graceSeconds }}"
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            {{- include "tiphys.temporalEnv" .Values.temporal | nindent 12 }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: health, containerPort: 6060 }
            - { name: history, containerPort: 6061 }
            - { name: metrics, containerPort: {{ (include "tiphys.metricsEndpoint" . | fromYaml).port }} }
            {{- if .Values.codec.enabled }}
            - { name: codec, containerPort: 8081 }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 2
            failureThreshold: 60
          # The timeout is long, because a replica responds slowly while it processes a very large workflow.
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 30
            timeoutSeconds: 30
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 10
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with concat (include "tiphys.temporalVolumeMounts" .Values.temporal | fromYamlArray) (.Values.extraVolumeMounts | default list) }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
