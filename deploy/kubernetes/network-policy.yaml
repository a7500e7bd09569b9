apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: countersign-servers
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/part-of: countersign, app.kubernetes.io/component: server }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: countersign-gateway }
      ports: [{ port: http }]
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: metrics }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: countersign-gateway
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: countersign-gateway }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: http }]
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: metrics }]
