apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9090" }
    spec:
      automountServiceAccountToken: false
      # Its variables could be taken for settings.
      enableServiceLinks: false
      # Open calls get 50 seconds to finish, and approved ones 45 more.
      terminationGracePeriodSeconds: 110
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - { maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: { matchLabels: {} } }
      containers:
        - name: main
          image: part
          args:
            - --listen=0.0.0.0:8080
            - --metrics-listen=0.0.0.0:9090
            - --gateway-url=http://countersign-gateway
            - --allowed-host=$(SERVICE_NAME)
          env:
            - { name: COUNTERSIGN_LOG_FORMAT, value: json }
            - name: SERVICE_NAME
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/name']" } }
          # DATABASE_URL, and the part's other settings.
          envFrom:
            - secretRef: { name: part }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Until every node has stopped sending it new connections.
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
