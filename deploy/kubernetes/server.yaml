# The coordinator: its address, its own volume and its one pod.
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  selector: { app.kubernetes.io/name: weir, app.kubernetes.io/component: server }
  ports:
    - { name: https, port: 7171, targetPort: https }
  # Workers end their jobs after 3 s without the server, so they must reach it while it stops or misses a probe.
  publishNotReadyAddresses: true
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: weir-server
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 20Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-server
spec:
  # There is never more than one.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: weir, app.kubernetes.io/component: server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: weir, app.kubernetes.io/component: server }
    spec:
      # It stops every job with a checkpoint.
      terminationGracePeriodSeconds: 90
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
        - name: server
          image: weir
          args:
            - serve
            - --listen=0.0.0.0:7171
            - --slots=0
            - --data-dir=/var/lib/weir/server
            - --storage=$(STORAGE)
            - --allow-path=$(FILES)
            # - --rebuild # Once its volume has been lost.
            - --tls-cert=/etc/weir/tls.crt
            - --tls-key=/etc/weir/tls.key
          envFrom:
            - configMapRef: { name: weir }
            - secretRef: { name: weir-s3 }
          env:
            - name: WEIR_TOKEN
              valueFrom:
                secretKeyRef: { name: weir-token, key: token }
          ports:
            - { name: https, containerPort: 7171 }
          startupProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: "1", memory: 4Gi }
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
        - { name: data, persistentVolumeClaim: { claimName: weir-server } }
        - { name: tls, secret: { secretName: weir-tls } }
        - { name: tmp, emptyDir: {} }
