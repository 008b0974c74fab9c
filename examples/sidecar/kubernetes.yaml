# An application with sinter beside it. Put in your own two images, and make the secret first:
#   kubectl create secret generic sinter \
#     --from-literal=token="$(openssl rand -hex 32)" --from-literal=key="$(openssl rand -base64 32)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: sinter
data:
  sinter.toml: |
    [providers.api]
    source = "builtin:rest"
    config = { base_url = "http://inventory:8080", idempotency_header = "Idempotency-Key" }
    allow.http = [{ origin = "http://inventory:8080" }]
---
# A StatefulSet, because the state is a file that one process holds.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: app
spec:
  serviceName: app
  replicas: 1
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      # A drain lets the calls under way end, and a call may take 60 s.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        # Otherwise each start would open the state's files to the group again.
        fsGroupChangePolicy: OnRootMismatch
      initContainers:
        # With this restart policy it starts before the application, and stops after it.
        - name: sinter
          restartPolicy: Always
          image: registry.example/sinter:0.2.0
          command: [sinter, serve, --listen, "0.0.0.0:7420"]
          env:
            - {name: SINTER_CONFIG, value: /etc/sinter/sinter.toml}
            - {name: SINTER_STATE, value: /var/lib/sinter/state}
            - {name: XDG_CACHE_HOME, value: /var/lib/sinter/cache}
            - {name: SINTER_TOKEN, valueFrom: {secretKeyRef: {name: sinter, key: token}}}
            - {name: SINTER_KEY, valueFrom: {secretKeyRef: {name: sinter, key: key}}}
          ports:
            - {name: sinter, containerPort: 7420}
          startupProbe:
            httpGet: {path: /readyz, port: sinter}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: sinter}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sinter, readOnly: true}
            - {name: state, mountPath: /var/lib/sinter}
      containers:
        - name: app
          image: registry.example/app:1.0.0
          env:
            - {name: SINTER_SERVER, value: "http://127.0.0.1:7420"}
            - {name: SINTER_TOKEN, valueFrom: {secretKeyRef: {name: sinter, key: token}}}
      volumes:
        - {name: config, configMap: {name: sinter}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
