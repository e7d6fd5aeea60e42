# A coordinator and its workers. They must all run the very same build, so never use a tag that moves.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: weir
resources: [namespace.yaml, shared.yaml, server.yaml, workers.yaml]
images:
  - { name: weir, newName: registry.example.com/weir, newTag: 0.1.0 }
