# A coordinator and its workers. They must all run the very same build, so never use a tag that moves.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: weir
resources: [namespace.yaml, server.yaml, workers.yaml]
images:
  - { name: weir, newName: registry.example.com/weir, newTag: 0.1.0 }
configMapGenerator:
  - name: weir
    literals:
      - STORAGE=s3://example/weir/storage # The server's: checkpoints, savepoints, modules and jobs.
      - FILES=s3://example/weir/files # What jobs may read and write.
