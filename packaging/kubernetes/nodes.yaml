# The servers. Each pod is a node, with sandboxes and a volume of its own.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sbx
spec:
  replicas: 2 # Each needs a Service below, and its lines in nginx.conf.
  serviceName: sbx-nodes
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: node}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: node}
    spec:
      hostUsers: false # Kubernetes allows procMount only in a user namespace.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each start would change the modes of the sandboxes' files.
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: node}
      containers:
        - name: sbx
          image: sbx
          args:
            - serve
            - --listen=0.0.0.0:8080
            - --token-file=/run/secrets/sbx/token
            - --node=$(POD_NAME)
            - --base=/workspace
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports: [{name: http, containerPort: 8080}]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            # A sandbox is made of user and mount namespaces, which the default profiles forbid.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            # Linux gives a sandbox a /proc of its own only if nothing covers a part of ours.
            procMount: Unmasked
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits:
              memory: 4Gi
              squat.ai/fuse: 1 # /dev/fuse, which serves the workspaces, from a device plugin
          startupProbe: # runs a command in a sandbox, and says what is missing if it cannot
            exec: {command: [sbxctl, doctor]}
            periodSeconds: 5
            timeoutSeconds: 30
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 12
          volumeMounts:
            - {name: state, mountPath: /var/lib/sbx}
            - {name: token, mountPath: /run/secrets/sbx, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: token
          secret: {secretName: sbx-token, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: sbx-nodes
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: node}
  ports: [{name: http, port: 8080}]
---
# A pod's address changes and its Service's does not, so nginx looks each name up only once.
apiVersion: v1
kind: Service
metadata:
  name: sbx-0
spec:
  selector: {statefulset.kubernetes.io/pod-name: sbx-0}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata:
  name: sbx-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: sbx-1}
  ports: [{name: http, port: 8080}]
