# Any number of replicas on one PostgreSQL ledger. First:
#
#   kubectl create secret generic budgetd-ledger --from-literal=url=postgresql://…
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - disruption-budget.yaml
patches:
  - path: deployment.yaml
