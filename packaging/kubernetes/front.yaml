# What clients connect to. It has no state, and does not know the token.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sbx-front
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: front}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: front}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        runAsGroup: 101
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nginx
          image: docker.io/library/nginx:stable
          command: [nginx, -p, /tmp, -e, stderr, -c, /etc/sbx/nginx.conf]
          ports: [{name: http, containerPort: 8080}]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          volumeMounts:
            - {name: config, mountPath: /etc/sbx, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: sbx-front}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: sbx
spec:
  selector: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: front}
  ports: [{name: http, port: 80, targetPort: http}]
