resources: [../part]
nameSuffix: -drupal
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/name: countersign-drupal, app.kubernetes.io/component: server }
images:
  - { name: part, newName: countersign/drupal-actions-mcp }
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/envFrom/0/secretRef/name, value: countersign-drupal }
