apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign
spec:
  maxUnavailable: 1
  selector: { matchLabels: {} }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: countersign
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: countersign }
  minReplicas: 2
  # Each replica opens up to eight connections to the database.
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: AverageValue, averageValue: 500m }
