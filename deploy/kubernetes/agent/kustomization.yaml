resources: [../part]
nameSuffix: -agent
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/name: countersign-agent, app.kubernetes.io/component: server }
images:
  - { name: part, newName: countersign/command-agent-mcp }
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/envFrom/0/secretRef/name, value: countersign-agent }
