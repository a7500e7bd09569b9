# What the gateway and the servers have in common.
resources: [deployment.yaml, service.yaml, availability.yaml]
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/part-of: countersign }
