# The folder that every pod has at /mnt/weir, for checkpoints and jobs' files. User 10001 must be able to write to it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: weir-shared
spec:
  storageClassName: nfs # Name a class of your cluster that offers ReadWriteMany.
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 100Gi }
