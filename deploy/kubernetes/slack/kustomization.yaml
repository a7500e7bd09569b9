resources: [../part]
nameSuffix: -slack
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/name: countersign-slack, app.kubernetes.io/component: server }
images:
  - { name: part, newName: countersign/slack-feedback-mcp }
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/envFrom/0/secretRef/name, value: countersign-slack }
