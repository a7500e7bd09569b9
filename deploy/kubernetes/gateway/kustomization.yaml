resources: [../part]
nameSuffix: -gateway
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/name: countersign-gateway, app.kubernetes.io/component: gateway }
images:
  - { name: part, newName: countersign/gateway }
configMapGenerator:
  - { name: config, files: [countersign.toml] }
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/envFrom/0/secretRef/name, value: countersign-gateway }
      - { op: replace, path: /spec/template/spec/containers/0/args, value: ["--listen=0.0.0.0:8080", "--metrics-listen=0.0.0.0:9090"] }
      - { op: add, path: /spec/template/spec/containers/0/volumeMounts, value: [{ name: config, mountPath: /etc/countersign }] }
      - { op: add, path: /spec/template/spec/volumes, value: [{ name: config, configMap: { name: config } }] }
