resources: [../part]
nameSuffix: -feedback
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/name: countersign-feedback, app.kubernetes.io/component: server }
images:
  - { name: part, newName: countersign/feedback-mcp }
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/envFrom/0/secretRef/name, value: countersign-feedback }
