apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: countersign
  # With another controller, set the same three things in its way.
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    # Above the gateway's own limit, whose refusal is the clearer.
    nginx.ingress.kubernetes.io/proxy-body-size: 5m
spec:
  ingressClassName: nginx
  tls:
    - { hosts: [mcp.example.org], secretName: countersign-tls }
  rules:
    - host: mcp.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: countersign-gateway, port: { name: http } }
