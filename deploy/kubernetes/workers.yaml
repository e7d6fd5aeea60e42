# The workers. Each is reached at its pod's address, and keeps nothing that outlasts its pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-worker
spec:
  replicas: 3
  # A new worker has had time to join before an old one hands its jobs over.
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: weir, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: weir, app.kubernetes.io/component: worker }
    spec:
      # Handing its jobs over takes at most 25 s.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start would open Weir's private files to the group, and it would distrust its compiled code.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: weir
          args:
            - worker
            - --join=https://weir:7171
            - --ca-cert=/etc/weir/tls.crt
            - --listen=$(POD_IP):7172
            - --slots=2 # One for each core that it requests.
            - --data-dir=/var/lib/weir/worker
          envFrom:
            - secretRef: { name: weir-s3 }
          env:
            - name: WEIR_TOKEN
              valueFrom:
                secretKeyRef: { name: weir-token, key: token }
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          ports:
            - { name: links, containerPort: 7172 }
          # The only probe, since a worker logs each as a stranger. The server notices one that hangs.
          startupProbe:
            tcpSocket: { port: links }
            periodSeconds: 2
            failureThreshold: 30
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/weir }
            - { name: tls, mountPath: /etc/weir, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: data, emptyDir: {} }
        # The certificate without its key.
        - { name: tls, secret: { secretName: weir-tls, items: [{ key: tls.crt, path: tls.crt }] } }
        - { name: tmp, emptyDir: {} }
