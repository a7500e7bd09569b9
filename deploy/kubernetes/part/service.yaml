apiVersion: v1
kind: Service
metadata:
  name: countersign
spec:
  ports:
    - { name: http, port: 80, targetPort: http }
